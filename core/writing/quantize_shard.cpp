#include "core/writing/quantize_shard.h"

#include "core/base/error.h"
#include "core/scheduling/sweep.h"
#include "core/writing/weight_packer.h"

#include <deque>

namespace quantloupe {
namespace {

/// One thread's room for what a batch of panels becomes.
struct PackingBuffers {
    std::vector<std::uint8_t> codes;
    std::vector<TileScale> scales;
    std::vector<std::byte> blocks;
    std::vector<std::uint8_t> packed;

    void lendTo(std::span<QuantizeTask> tasks)
    {
        const auto elementsOf = [](const QuantizeTask& task) { return task.panel.extent.area(); };
        share(codes, tasks, &QuantizeTask::codes,
              [&](const QuantizeTask& task) { return task.tiling.blocks == nullptr ? elementsOf(task) : 0; });
        share(scales, tasks, &QuantizeTask::scales, [](const QuantizeTask& task) {
            return task.tiling.blocks == nullptr ? task.panel.extent.inTiles(task.tiling.tile).area() : 0;
        });
        share(blocks, tasks, &QuantizeTask::blocks, [&](const QuantizeTask& task) {
            const BlockCodec* codec = task.tiling.blocks;
            return codec != nullptr ? elementsOf(task) / codec->elements * codec->bytes : 0;
        });
    }

    template <typename Item, typename Count>
    static void share(std::vector<Item>& buffer, std::span<QuantizeTask> tasks,
                      std::span<Item> QuantizeTask::* member, const Count& countOf)
    {
        std::size_t total = 0;
        for (const QuantizeTask& task : tasks)
            total += countOf(task);
        buffer.resize(std::max(buffer.size(), total));
        std::span<Item> rest(buffer);
        for (QuantizeTask& task : tasks) {
            task.*member = rest.first(countOf(task));
            rest = rest.subspan(countOf(task));
        }
    }
};

/// Quantizes panels, writes them, and merges their sums in order.
class SetQuantizer final : public Sweep::Job {
public:
    SetQuantizer(const OutputLayout& layout, const Importance* importance, const OutputFile& file,
                 Scheduler& scheduler)
        : m_layout(layout), m_importance(importance), m_file(file), m_sweep(scheduler, *this)
    {
    }

    void add(const PlacedSet& placed, const SharedRanges& ranges)
    {
        const Scheme& scheme = *placed.set->scheme;
        auto next = placed.arrays.begin();
        for (const Tensor* tensor : placed.set->members) {
            const TensorInfo& info = tensor->info();
            std::vector<OutputArray> arrays = m_layout.arraysOf(info, scheme);
            for (OutputArray& target : arrays)
                target.array.offset = next++->offset;
            m_weights.push_back(
                {planPackedPass(info, scheme, !ranges.empty()), {info, scheme, std::move(arrays), m_file}});
            queueLast(*tensor, ranges);
        }
    }

    std::vector<WeightLoss> finish()
    {
        m_sweep.flush();
        std::vector<WeightLoss> losses;
        losses.reserve(m_weights.size());
        for (const Weight& weight : m_weights)
            losses.push_back(weight.loss);
        return losses;
    }

private:
    struct Weight {
        Pass pass;
        WeightPacker packer;
        WeightLoss loss;
    };

    void queueLast(const Tensor& tensor, const SharedRanges& ranges)
    {
        Weight& weight = m_weights.back();
        for (std::int64_t matrix = 0; matrix < tensor.info().matrices(); ++matrix) {
            const auto weights = m_importance != nullptr ? m_importance->of(tensor.info(), matrix) : nullptr;
            const auto outer = ranges.empty() ? std::nullopt : std::optional(ranges[matrix]);
            weight.packer.beginMatrix(matrix);
            for (std::int64_t index = 0; index < weight.pass.regionCount(); ++index) {
                const Rect region = weight.pass.regionAt(matrix, index);
                m_sweep.add(tensor, weight.pass, region, region, m_weights.size() - 1, outer, weights);
            }
        }
    }

    void beginWave(std::span<const Sweep::Item> wave) override { m_losses.resize(wave.size()); }

    void work(std::span<const Sweep::Item> wave, std::size_t first, std::span<const Panel> panels,
              ThreadState& thread) override
    {
        const auto items = wave.subspan(first, panels.size());
        PackingBuffers& buffers = buffersOf(thread);
        std::vector<QuantizeTask> tasks;
        tasks.reserve(items.size());
        for (std::size_t i = 0; i < items.size(); ++i) {
            tasks.push_back({.panel = panels[i],
                             .tiling = items[i].pass->tilings.front(),
                             .values = &m_losses[first + i].values,
                             .errors = &m_losses[first + i].errors});
        }
        buffers.lendTo(tasks);
        thread.worker->quantize(tasks);
        for (std::size_t i = 0; i < items.size(); ++i) {
            const PanelSource& source = items[i].source;
            if (m_losses[first + i].values.nonfinite > 0) {
                throw inputError("Cannot quantize {}: it holds NaN or infinite values, which no code stands "
                                 "for. `quantloupe check` says where they are.",
                                 source.tensor->info().name);
            }
            m_weights[items[i].tag].packer.write(
                {source.rect, source.outer, tasks[i].scales, tasks[i].codes, tasks[i].blocks},
                buffers.packed);
        }
    }

    void endWave(std::span<const Sweep::Item> wave) override
    {
        for (std::size_t item = 0; item < wave.size(); ++item) {
            Weight& weight = m_weights[wave[item].tag];
            weight.loss.values.merge(m_losses[item].values);
            weight.loss.errors.merge(m_losses[item].errors);
            const Rect& rect = wave[item].source.rect;
            if (Extent{rect.endRow(), rect.endCol()} == weight.pass.matrix)
                weight.packer.endMatrix(rect.matrix);
        }
    }

    PackingBuffers& buffersOf(const ThreadState& thread)
    {
        const std::scoped_lock lock(m_buffersMutex);
        return m_buffers[&thread];
    }

    const OutputLayout& m_layout;
    const Importance* m_importance;
    const OutputFile& m_file;
    Sweep m_sweep;
    std::deque<Weight> m_weights; ///< Queued panels point at their passes.
    std::vector<WeightLoss> m_losses;
    std::mutex m_buffersMutex;
    std::map<const ThreadState*, PackingBuffers> m_buffers;
};

} // namespace

std::uint64_t weightSetCost(const WeightSet& set)
{
    std::uint64_t cost = 0;
    for (const Tensor* tensor : set.members) {
        const int sharingReads = set.sharingReads();
        const Pass pass = planPackedPass(tensor->info(), *set.scheme, sharingReads > 0);
        const Rect matrix = Rect::whole(pass.matrix);
        cost += (Sweep::cost(pass, matrix, matrix, sharingReads > 0) + (sharingReads * matrix.area())) *
                tensor->info().matrices();
    }
    return cost;
}

std::vector<WeightLoss> writeWeightSets(std::span<const PlacedSet> sets, const OutputLayout& layout,
                                        const Importance* importance, const OutputFile& file,
                                        Scheduler& scheduler)
{
    SetQuantizer quantizer(layout, importance, file, scheduler);
    while (!sets.empty()) {
        // A wave's worth at a time, so that the second reading finds the weights in the page cache.
        std::vector<const WeightSet*> next;
        for (std::int64_t elements = 0;
             next.size() < sets.size() && !scheduler.isFullWave(next.size(), elements);) {
            next.push_back(sets[next.size()].set);
            for (const Tensor* tensor : next.back()->members)
                elements += tensor->info().elements();
        }
        const std::vector<SharedRanges> ranges = findSharedRanges(next, importance, scheduler);
        for (std::size_t index = 0; index < next.size(); ++index)
            quantizer.add(sets[index], ranges[index]);
        sets = sets.subspan(next.size());
    }
    return quantizer.finish();
}

} // namespace quantloupe
