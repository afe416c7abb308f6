#include "core/compare/compare.h"

#include "core/compare/companions.h"
#include "core/compare/pair_measure.h"
#include "core/compute/cpu_backend.h"
#include "core/engine/scheduler.h"

namespace quantloupe {

Analysis compare(const Checkpoint& original, const Checkpoint& other, const Pairing& pairing,
                 const Execution& execution, const std::function<void(const TensorAnalysis&)>& onTensor)
{
    const PairMeter meter(*execution.backend);
    Execution onCpu = execution;
    onCpu.backend = cpuBackend(meter.cpuKernels());
    Analysis analysis{original.title,   other.title,     onCpu.backend->name(), {"all"}, {},
                      pairing.unpaired, pairing.findings};
    std::uint64_t total = 0;
    for (const TensorPair& pair : pairing.pairs)
        total += pair.original->info().elements();
    Scheduler scheduler(onCpu, total);
    for (const TensorPair& pair : pairing.pairs) {
        const TensorInfo& info = pair.original->info();
        const TensorInfo& copy = pair.other->info();
        TensorAnalysis result{info.name,
                              info.shape,
                              info.dtype,
                              info.layout,
                              info.storedBytes,
                              {},
                              {{{}, static_cast<std::uint64_t>(copy.elements()), 8 * copy.storedBytes}},
                              Counterpart{pair.otherNames, copy.layout}};
        if (info.elements() > 0 && info.storedExtent() == copy.storedExtent() &&
            info.matrices() == copy.matrices()) {
            const MeasuredPair measured{pair.original.get(), pair.other.get(), noiseModelOf(*pair.other)};
            const std::vector<Rect> rects = measured.panels();
            std::vector<std::int64_t> sizes(rects.size());
            std::ranges::transform(rects, sizes.begin(), &Rect::area);
            std::vector<PanelMeasure> panels(rects.size());
            scheduler.run(sizes, [&](std::size_t begin, std::size_t end, ThreadState& thread) {
                for (; begin < end; ++begin)
                    panels[begin] =
                        measurePanel(measured, rects[begin], meter, *thread.worker, thread.decoding);
            });
            for (const PanelMeasure& panel : panels) {
                result.values.merge(panel.values);
                result.results[0].errors.merge(panel.errors);
            }
        }
        analysis.tensors.push_back(result);
        if (onTensor)
            onTensor(result);
    }
    std::ranges::move(compareCompanions(original, other), std::back_inserter(analysis.findings));
    return analysis;
}

} // namespace quantloupe
