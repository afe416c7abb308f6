#include "core/analysis/analyze.h"

#include "core/analysis/parts.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/importance/importance.h"
#include "core/results/scheme_notes.h"
#include "core/scheduling/sweep.h"

namespace quantloupe {
namespace {

TensorAnalysis emptyAnalysis(const TensorInfo& tensor, std::span<const Scheme> schemes)
{
    TensorAnalysis analysis{tensor.name, tensor.shape, tensor.dtype, tensor.layout, tensor.storedBytes};
    analysis.isQuantized = tensor.quantized;
    for (const Scheme& scheme : schemes) {
        analysis.results.push_back(
            {.elements = static_cast<std::uint64_t>(tensor.elements()),
             .storedBits = scheme.storedBits(tensor.viewExtent()) * tensor.matrices()});
    }
    return analysis;
}

/// Measures the panels of a list of tensors, and merges their sums in order.
class Measurement final : public Sweep::Job {
public:
    using OnTensor = std::function<void(const TensorAnalysis&)>;

    Measurement(std::span<const Tensor* const> tensors, std::span<const Scheme> schemes, OnTensor onTensor,
                const Importance* importance)
        : m_tensors(tensors), m_schemes(schemes), m_onTensor(std::move(onTensor)), m_importance(importance)
    {
        m_results.reserve(tensors.size());
        for (const Tensor* tensor : tensors) {
            m_results.push_back(emptyAnalysis(tensor->info(), schemes));
            m_results.back().weighsOutputs =
                importance != nullptr && importance->weighsOutputs(tensor->info());
        }
    }

    /// The tensors are in the checkpoint's order.
    void markKept(const Checkpoint& checkpoint, std::span<const WritePreview> previews)
    {
        std::size_t next = 0;
        for (std::size_t index = 0; index < checkpoint.tensors.size() && next < m_tensors.size(); ++index) {
            if (checkpoint.tensors[index].get() != m_tensors[next])
                continue;
            for (std::size_t scheme = 0; scheme < previews.size(); ++scheme)
                m_results[next].results[scheme].whyKept = previews[scheme].whyKept[index];
            ++next;
        }
    }

    std::vector<TensorAnalysis> run(const Execution& execution)
    {
        std::uint64_t cost = 0;
        for (const Tensor* tensor : m_tensors) {
            for (const Pass& pass : passesOf(*tensor)) {
                const Rect matrix = Rect::whole(pass.matrix);
                cost += Sweep::cost(pass, matrix, matrix, false) * tensor->info().matrices();
            }
        }
        Scheduler scheduler(execution, cost);
        Sweep sweep(scheduler, *this);
        for (; m_queued < m_tensors.size(); ++m_queued)
            queue(*m_tensors[m_queued], sweep);
        sweep.flush();
        return std::move(m_results);
    }

private:
    /// A model has many tensors and few shapes.
    const std::vector<Pass>& passesOf(const Tensor& tensor)
    {
        const Extent view = tensor.info().viewExtent();
        const bool isTall = suitsTallPanels(tensor);
        auto& passes = m_passes[{view.rows, view.cols, tensor.info().inputsFirst, isTall}];
        if (passes.empty()) {
            passes = planPasses(tensor.info(), m_schemes);
            if (isTall)
                std::ranges::for_each(passes, useTallPanels);
        }
        return passes;
    }

    void queue(const Tensor& tensor, Sweep& sweep)
    {
        const std::vector<Pass>& passes = passesOf(tensor);
        for (std::int64_t matrix = 0; matrix < tensor.info().matrices(); ++matrix) {
            const auto weights = m_importance != nullptr ? m_importance->of(tensor.info(), matrix) : nullptr;
            for (const Pass& pass : passes) {
                for (std::int64_t index = 0; index < pass.regionCount(); ++index) {
                    const Rect region = pass.regionAt(matrix, index);
                    sweep.add(tensor, pass, region, region, m_queued, std::nullopt, weights);
                }
            }
        }
    }

    void beginWave(std::span<const Sweep::Item> wave) override
    {
        m_values.resize(wave.size());
        m_errors.resize(wave.size() * m_schemes.size());
    }

    std::span<ErrorStats> errorsOf(std::size_t item, const Pass& pass)
    {
        return std::span(m_errors).subspan(item * m_schemes.size(), pass.schemes.size());
    }

    void work(std::span<const Sweep::Item> wave, std::size_t first, std::span<const Panel> panels,
              ThreadState& thread) override
    {
        std::vector<MeasureTask> tasks;
        for (const Panel& panel : panels) {
            const std::size_t item = first + tasks.size();
            tasks.push_back(
                {panel, wave[item].pass->tilings, &m_values[item], errorsOf(item, *wave[item].pass)});
        }
        thread.worker->measure(tasks);
    }

    void endWave(std::span<const Sweep::Item> wave) override
    {
        for (std::size_t item = 0; item < wave.size(); ++item) {
            TensorAnalysis& result = m_results[wave[item].tag];
            const Pass& pass = *wave[item].pass;
            // Every pass sees all the values; the one with the first scheme counts them.
            if (pass.schemes.empty() || pass.schemes.front() == 0)
                result.values.merge(m_values[item]);
            for (std::size_t i = 0; i < pass.schemes.size(); ++i)
                result.results[pass.schemes[i]].errors.merge(errorsOf(item, pass)[i]);
        }
        for (; m_onTensor && m_reported < m_queued; ++m_reported)
            m_onTensor(m_results[m_reported]);
    }

    std::span<const Tensor* const> m_tensors;
    std::span<const Scheme> m_schemes;
    OnTensor m_onTensor;
    const Importance* m_importance;
    std::map<std::tuple<std::int64_t, std::int64_t, bool, bool>, std::vector<Pass>> m_passes;
    std::vector<TensorAnalysis> m_results;
    std::size_t m_queued = 0; ///< How many tensors have had all their panels queued.
    std::size_t m_reported = 0;
    std::vector<ValueStats> m_values;
    std::vector<ErrorStats> m_errors;
};

std::vector<Finding> findFallbacks(std::span<const Tensor* const> matrices, std::span<const Scheme> schemes)
{
    std::vector<NamedWidth> widths;
    for (const Tensor* tensor : matrices)
        widths.emplace_back(tensor->info().name, tensor->info().viewExtent().cols);
    std::vector<Finding> notes;
    for (const Scheme& scheme : schemes)
        std::ranges::move(notesOnFallbacks(scheme, widths), std::back_inserter(notes));
    return notes;
}

} // namespace

void noteNonfiniteValues(Analysis& analysis)
{
    for (const TensorAnalysis& tensor : analysis.tensors) {
        if (tensor.values.nonfinite > 0) {
            analysis.findings.push_back(
                {FindingCode::NonfiniteInput, Severity::Warning, tensor.name,
                 fmt::format("{} holds {}, which the figures leave out.", tensor.name,
                             countText(tensor.values.nonfinite, "NaN or infinite value"))});
        }
    }
}

Analysis analyze(const Checkpoint& checkpoint, const AnalysisRequest& request, const Execution& execution)
{
    Analysis analysis{.checkpoint = checkpoint.title, .backend = execution.backend->name()};
    for (const Scheme& scheme : request.schemes)
        analysis.schemes.push_back(scheme.text);
    for (const WritePreview& preview : request.previews) {
        analysis.written.push_back(preview.size);
        analysis.checkpointBytes = preview.checkpointBytes;
    }
    analysis.findings = request.filter.select(checkpoint.findings);
    std::ranges::move(notesOnSchemeNames(request.schemes), std::back_inserter(analysis.findings));
    if (execution.fallback)
        analysis.findings.push_back(*execution.fallback);
    if (request.importance)
        std::ranges::move(request.importance->findingsFor(request.filter),
                          std::back_inserter(analysis.findings));

    std::vector<const Tensor*> matrices;
    for (const Tensor* tensor : request.filter.select(checkpoint)) {
        if (std::optional<std::string> reason = skipReason(tensor->info()))
            analysis.skipped.push_back({tensor->info().name, std::move(*reason)});
        else
            matrices.push_back(tensor);
    }
    std::ranges::move(findFallbacks(matrices, request.schemes), std::back_inserter(analysis.findings));
    matrices = matricesOfPart(matrices, request.part);
    Measurement measurement(matrices, request.schemes, request.onTensor, request.importance.get());
    measurement.markKept(checkpoint, request.previews);
    analysis.tensors = measurement.run(execution);
    noteNonfiniteValues(analysis);
    if (!request.part.isWhole()) {
        analysis.findings.push_back(
            {FindingCode::MissingParts, Severity::Note, std::nullopt,
             fmt::format("This is part {}/{} of an analysis, so its figures leave out "
                         "the tensors of the other parts.",
                         request.part.index, request.part.count)});
    }
    return analysis;
}

TensorAnalysis analyzeTensor(const Tensor& tensor, std::span<const Scheme> schemes,
                             const Execution& execution, const Importance* importance)
{
    if (const std::optional<std::string> reason = skipReason(tensor.info()))
        throw usageError("{} cannot be analysed ({}).", tensor.info().name, *reason);
    const std::array tensors{&tensor};
    return std::move(Measurement(tensors, schemes, nullptr, importance).run(execution).front());
}

} // namespace quantloupe
