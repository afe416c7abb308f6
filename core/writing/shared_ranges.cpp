#include "core/writing/shared_ranges.h"

#include "core/compute/cpu_kernels.h"
#include "core/scheduling/sweep.h"

#include <deque>

namespace quantloupe {
namespace {

/// Reads the sets that share a scale: first for its range, and then for the costs of its candidates.
class SharedRangeFinder final : public Sweep::Job {
public:
    SharedRangeFinder(std::span<const WeightSet* const> sets, Scheduler& scheduler)
        : m_sets(sets), m_sweep(scheduler, *this), m_ranges(sets.size()), m_costs(sets.size())
    {
    }

    std::vector<SharedRanges> run(const Importance* importance)
    {
        read(1, nullptr);
        m_isSearching = true;
        read(2, importance);
        for (std::size_t set = 0; set < m_sets.size(); ++set) {
            for (const auto& [matrix, costs] : m_costs[set]) {
                Range& range = m_ranges[set][matrix];
                range =
                    candidatesOf(m_sets[set]->scheme->recipe).applied(cheapestCandidate(costs.data()), range);
            }
        }
        return std::move(m_ranges);
    }

private:
    void read(int reading, const Importance* importance)
    {
        std::deque<Pass> passes;
        for (std::size_t set = 0; set < m_sets.size(); ++set) {
            if (m_sets[set]->sharingReads() < reading)
                continue;
            for (const Tensor* tensor : m_sets[set]->members) {
                const TensorInfo& info = tensor->info();
                const Pass& pass = passes.emplace_back(planPasses(info, {}).front());
                m_ranges[set].resize(std::max<std::size_t>(m_ranges[set].size(), info.matrices()));
                for (std::int64_t matrix = 0; matrix < info.matrices(); ++matrix) {
                    const Rect whole = pass.regionAt(matrix, 0);
                    m_sweep.add(*tensor, pass, whole, whole, set, m_ranges[set][matrix],
                                importance != nullptr ? importance->of(info, matrix) : nullptr);
                }
            }
        }
        m_sweep.flush();
    }

    void beginWave(std::span<const Sweep::Item> wave) override
    {
        m_panelValues.resize(wave.size());
        m_panelCosts.resize(wave.size());
    }

    void work(std::span<const Sweep::Item> wave, std::size_t first, std::span<const Panel> panels,
              ThreadState& thread) override
    {
        std::vector<MeasureTask> tasks;
        for (const Panel& panel : panels) {
            const std::size_t item = first++;
            if (m_isSearching) {
                m_panelCosts[item] = kernelsWith(*thread.decoding.codec)
                                         .costCandidates(panel, m_sets[wave[item].tag]->scheme->recipe,
                                                         Rect::whole(panel.extent), panel.outer);
            } else {
                tasks.push_back({.panel = panel, .values = &m_panelValues[item]});
            }
        }
        if (!tasks.empty())
            thread.worker->measure(tasks);
    }

    void endWave(std::span<const Sweep::Item> wave) override
    {
        for (std::size_t item = 0; item < wave.size(); ++item) {
            const std::int64_t matrix = wave[item].source.rect.matrix;
            if (m_isSearching) {
                CandidateCosts& total = m_costs[wave[item].tag][matrix];
                std::ranges::transform(total, m_panelCosts[item], total.begin(), std::plus());
            } else {
                m_ranges[wave[item].tag][matrix].merge(m_panelValues[item].range());
            }
        }
    }

    std::span<const WeightSet* const> m_sets;
    Sweep m_sweep;
    bool m_isSearching = false;
    std::vector<SharedRanges> m_ranges;
    std::vector<std::map<std::int64_t, CandidateCosts>> m_costs;
    std::vector<ValueStats> m_panelValues;
    std::vector<CandidateCosts> m_panelCosts;
};

} // namespace

int WeightSet::sharingReads() const
{
    if ((members.size() < 2 && !isReadInPieces) || scheme->recipe.rule == ScaleRule::Unscaled)
        return 0;
    if (scheme->tile == Extent{Scheme::whole, Scheme::whole})
        return scheme->recipe.searches ? 2 : 1;
    return scheme->recipe.rule == ScaleRule::Nvfp4 ? 1 : 0;
}

std::vector<SharedRanges> findSharedRanges(std::span<const WeightSet* const> sets,
                                           const Importance* importance, Scheduler& scheduler)
{
    return SharedRangeFinder(sets, scheduler).run(importance);
}

} // namespace quantloupe
