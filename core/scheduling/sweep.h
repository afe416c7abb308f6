#pragma once

#include "core/scheduling/passes.h"
#include "core/scheduling/scheduler.h"

namespace quantloupe {

/// Feeds panels to a scheduler in waves, and finds the outer ranges that they need on the way.
class Sweep {
public:
    struct Item {
        PanelSource source;
        const Pass* pass = nullptr;
        std::size_t tag = 0; ///< The caller's own.
    };

    /// What a job does with the panels of a wave.
    class Job {
    public:
        virtual ~Job() = default;

        virtual void beginWave(std::span<const Item> /*wave*/) {}
        /// On several threads at once. `panels` are the staged items from wave[first] on.
        virtual void work(std::span<const Item> wave, std::size_t first, std::span<const Panel> panels,
                          ThreadState& thread) = 0;
        /// On the calling thread. Results that are merged here are merged in panel order.
        virtual void endWave(std::span<const Item> /*wave*/) {}
    };

    Sweep(Scheduler& scheduler, Job& job) : m_scheduler(scheduler), m_job(job) {}

    /// How many elements add() will hand to the scheduler.
    static std::uint64_t cost(const Pass& pass, const Rect& region, const Rect& part, bool knowsOuter);

    /// Queues `part` of a region, which starts at the corner of a tile. This may run a wave.
    /// `importance` is that of the region's matrix.
    void add(const Tensor& tensor, const Pass& pass, const Rect& region, const Rect& part, std::size_t tag,
             std::optional<Range> outer = std::nullopt,
             std::shared_ptr<const MatrixImportance> importance = nullptr);

    /// Runs what is still queued.
    void flush();

private:
    struct Outer;

    /// Panels, each with what it adds to or is scaled by.
    struct Queue {
        std::vector<Item> items;
        std::vector<std::shared_ptr<Outer>> outers;
    };

    void enqueue(Queue& queue, Item whole, const std::shared_ptr<Outer>& outer);
    void findRanges();
    void findCosts();
    void runStaged(std::span<const Item> items,
                   const std::function<void(std::size_t, std::span<const Panel>, ThreadState&)>& work);

    Scheduler& m_scheduler;
    Job& m_job;
    Queue m_ranging;
    Queue m_searching;
    Queue m_working;
    std::int64_t m_elements = 0;
};

} // namespace quantloupe
