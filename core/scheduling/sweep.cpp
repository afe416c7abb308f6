#include "core/scheduling/sweep.h"

#include "core/compute/cpu_kernels.h"

namespace quantloupe {

/// What is known of a region.
struct Sweep::Outer {
    Range range;
    CandidateCosts costs{};

    Range chosenFor(const Pass& pass) const
    {
        if (!searchesOuter(pass))
            return range;
        return candidatesOf(pass.tilings.front().recipe).applied(cheapestCandidate(costs.data()), range);
    }
};

std::uint64_t Sweep::cost(const Pass& pass, const Rect& region, const Rect& part, bool knowsOuter)
{
    return part.area() + (pass.needsOuter && !knowsOuter ? region.area() : 0) +
           (searchesOuter(pass) ? region.area() : 0);
}

void Sweep::add(const Tensor& tensor, const Pass& pass, const Rect& region, const Rect& part, std::size_t tag,
                std::optional<Range> outer, std::shared_ptr<const MatrixImportance> importance)
{
    // All of a region's ranging is queued before its search, and that before its work. A wave keeps the
    // order.
    const auto known = std::make_shared<Outer>(Outer{outer.value_or(Range{})});
    if (pass.needsOuter && !outer)
        enqueue(m_ranging, {{&tensor, pass.flat, region}, &pass, tag}, known);
    if (searchesOuter(pass))
        enqueue(m_searching, {{&tensor, pass.flat, region, {}, importance}, &pass, tag}, known);
    enqueue(m_working, {{&tensor, pass.flat, part, {}, std::move(importance)}, &pass, tag}, known);
}

void Sweep::enqueue(Queue& queue, Item whole, const std::shared_ptr<Outer>& outer)
{
    const Rect rect = whole.source.rect;
    const std::int64_t panels = rect.extent().inTiles(whole.pass->panel).area();
    for (std::int64_t index = 0; index < panels; ++index) {
        whole.source.rect = rect.piece(whole.pass->panel, index);
        queue.items.push_back(whole);
        queue.outers.push_back(outer);
        m_elements += whole.source.rect.area();
        if (m_scheduler.isFullWave(queue.items.size(), m_elements))
            flush();
    }
}

void Sweep::flush()
{
    findRanges();
    findCosts();
    const std::span<Item> wave = m_working.items;
    for (std::size_t index = 0; index < wave.size(); ++index)
        wave[index].source.outer = m_working.outers[index]->chosenFor(*wave[index].pass);
    m_job.beginWave(wave);
    runStaged(wave, [&](std::size_t first, std::span<const Panel> panels, ThreadState& thread) {
        m_job.work(wave, first, panels, thread);
    });
    m_job.endWave(wave);
    m_ranging = {};
    m_searching = {};
    m_working = {};
    m_elements = 0;
}

void Sweep::findRanges()
{
    std::vector<ValueStats> values(m_ranging.items.size());
    runStaged(m_ranging.items, [&](std::size_t first, std::span<const Panel> panels, ThreadState& thread) {
        std::vector<MeasureTask> tasks;
        for (const Panel& panel : panels)
            tasks.push_back({.panel = panel, .values = &values[first++]});
        thread.worker->measure(tasks);
    });
    for (std::size_t index = 0; index < values.size(); ++index)
        m_ranging.outers[index]->range.merge(values[index].range());
}

/// On the host, whatever the device: a panel's costs are one long chain of additions.
void Sweep::findCosts()
{
    std::vector<CandidateCosts> costs(m_searching.items.size());
    runStaged(m_searching.items, [&](std::size_t index, std::span<const Panel> panels, ThreadState& thread) {
        const CpuKernels& kernels = kernelsWith(*thread.decoding.codec);
        for (const Panel& panel : panels) {
            costs[index] =
                kernels.costCandidates(panel, m_searching.items[index].pass->tilings.front().recipe,
                                       Rect::whole(panel.extent), m_searching.outers[index]->range);
            ++index;
        }
    });
    for (std::size_t index = 0; index < costs.size(); ++index) {
        CandidateCosts& total = m_searching.outers[index]->costs;
        std::ranges::transform(total, costs[index], total.begin(), std::plus());
    }
}

void Sweep::runStaged(std::span<const Item> items,
                      const std::function<void(std::size_t, std::span<const Panel>, ThreadState&)>& work)
{
    std::vector<PanelSource> sources;
    std::vector<std::int64_t> sizes;
    for (const Item& item : items) {
        sources.push_back(item.source);
        sizes.push_back(item.source.rect.area());
    }
    m_scheduler.run(sizes, [&](std::size_t begin, std::size_t end, ThreadState& thread) {
        const auto batch = std::span(sources).subspan(begin, end - begin);
        work(begin, stagePanels(batch, *thread.worker, thread.decoding), thread);
    });
}

} // namespace quantloupe
