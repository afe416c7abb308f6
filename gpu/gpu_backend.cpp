#include "gpu/gpu_backend.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "gpu/batch.h"

#include <condition_variable>
#include <mutex>

namespace quantloupe::gpu {
namespace {

/// Enough readers to fill any host link from the page cache. With the batch size, it bounds the memory.
constexpr int maxStreams = 16;

/// Memory that is kept from batch to batch, and grows when one needs more.
struct Buffer {
    Memory memory;
    std::size_t bytes = 0;

    /// Null if `allocate` gives nothing.
    template <typename Allocate>
    std::byte* reserve(std::size_t wanted, const Allocate& allocate)
    {
        if (wanted > bytes) {
            *this = {}; // The old one goes first.
            memory = allocate(wanted);
            bytes = memory ? wanted : 0;
        }
        return memory.get();
    }
};

/// Device memory is lent for one trip at a time, so that workers can take turns where there is little.
class ArenaPool {
public:
    /// Empty if there is no room. With `mayWait`, only if there is none with nothing else lent.
    Buffer borrow(std::size_t bytes, Queue& queue, bool mayWait)
    {
        const auto allocate = [&](std::size_t size) { return queue.allocateDevice(size); };
        std::unique_lock lock(m_mutex);
        while (true) {
            Buffer arena;
            if (!m_idle.empty()) {
                arena = std::move(m_idle.back());
                m_idle.pop_back();
            }
            if (arena.reserve(bytes, allocate) != nullptr) {
                ++m_lent;
                return arena;
            }
            if (!m_idle.empty())
                continue; // Each round frees another that is too small.
            if (!mayWait || m_lent == 0)
                return {};
            m_returned.wait(lock);
        }
    }

    void giveBack(Buffer arena)
    {
        const std::scoped_lock lock(m_mutex);
        --m_lent;
        m_returned.notify_all();
        m_idle.push_back(std::move(arena));
    }

private:
    std::mutex m_mutex;
    std::condition_variable m_returned;
    std::vector<Buffer> m_idle;
    int m_lent = 0;
};

/// A stream and its buffers.
struct Lane {
    Buffer stage;                 ///< Pinned: panels, and dequantized values.
    Buffer control;               ///< Pinned: constants, results and jobs, laid out as in the arena.
    std::unique_ptr<Queue> queue; ///< Last, so that its work ends before the buffers go.
};

/// Pinning memory is slow, so lanes outlive the job that made them.
class LanePool {
public:
    explicit LanePool(std::shared_ptr<const Accelerator> accelerator) : m_accelerator(std::move(accelerator))
    {
    }

    const Accelerator& accelerator() const { return *m_accelerator; }
    ArenaPool& arenas() { return m_arenas; }

    Lane take()
    {
        if (const std::scoped_lock lock(m_mutex); !m_idle.empty()) {
            Lane lane = std::move(m_idle.back());
            m_idle.pop_back();
            return lane;
        }
        return {};
    }

    void giveBack(Lane lane)
    {
        const std::scoped_lock lock(m_mutex);
        m_idle.push_back(std::move(lane));
    }

private:
    std::shared_ptr<const Accelerator> m_accelerator;
    ArenaPool m_arenas;
    std::mutex m_mutex;
    std::vector<Lane> m_idle;
};

class GpuWorker final : public Worker {
public:
    explicit GpuWorker(std::shared_ptr<LanePool> pool) : m_pool(std::move(pool)), m_lane(m_pool->take()) {}
    GpuWorker(const GpuWorker&) = delete;
    GpuWorker& operator=(const GpuWorker&) = delete;

    ~GpuWorker() override { m_pool->giveBack(std::move(m_lane)); }

    std::span<std::byte> stage(std::size_t bytes) override { return {pinned(m_lane.stage, bytes), bytes}; }
    void measure(std::span<const MeasureTask> tasks) override { runAll(tasks); }
    void quantize(std::span<const QuantizeTask> tasks) override { runAll(tasks); }
    void dequantize(std::span<const DequantizeTask> tasks) override { runAll(tasks); }
    std::optional<double> deviceSeconds() const override { return m_kernelSeconds; }

private:
    Queue& stream()
    {
        if (!m_lane.queue)
            m_lane.queue = m_pool->accelerator().createQueue();
        return *m_lane.queue;
    }

    std::byte* pinned(Buffer& buffer, std::size_t bytes)
    {
        // Rounded up, so that batches of slightly different sizes do not each pin anew.
        const auto roomy =
            static_cast<std::size_t>(roundUp(static_cast<std::int64_t>(bytes) + panelAlignment, 1 << 20));
        std::byte* memory =
            buffer.reserve(roomy, [&](std::size_t size) { return stream().allocatePinned(size); });
        if (memory == nullptr) {
            throw deviceError("Cannot pin {} of host memory for {}; try fewer --threads, or --device cpu.",
                              bytesText(roomy), m_pool->accelerator().name());
        }
        return memory;
    }

    template <typename Task>
    void runAll(std::span<const Task> tasks)
    {
        m_kernelSeconds = 0;
        while (!tasks.empty()) {
            const std::size_t count = std::min(tasks.size(), m_mostTasks);
            const Batch batch = planBatch(tasks.first(count));
            ArenaPool& arenas = m_pool->arenas();
            if (Buffer arena = arenas.borrow(batch.arenaBytes(), stream(), count == 1); arena.memory) {
                try {
                    run(batch, arena.memory.get());
                } catch (...) {
                    // What was queued must end before its buffers are refilled or freed.
                    m_lane.queue.reset();
                    arenas.giveBack(std::move(arena));
                    throw;
                }
                arenas.giveBack(std::move(arena));
                tasks = tasks.subspan(count);
            } else if (count > 1) {
                m_mostTasks = count / 2;
            } else {
                throw deviceError(
                    "{} has too little free memory: one panel needs {}. Free some, or try --device cpu.",
                    m_pool->accelerator().name(), bytesText(batch.arenaBytes()));
            }
        }
    }

    void run(const Batch& batch, std::byte* device)
    {
        Queue& queue = stream();
        const std::uint64_t base = batch.constantsOffset();
        std::byte* control = pinned(m_lane.control, batch.arenaBytes() - base);
        const auto mirror = [&](std::uint64_t offset, std::size_t bytes) {
            return std::span(control + (offset - base), bytes);
        };

        for (const auto& [staged, offset] : batch.inputs())
            queue.upload(staged, device + offset);
        if (!batch.constants().empty()) {
            std::ranges::copy(batch.constants(), control);
            queue.upload(mirror(base, batch.constants().size()), device + base);
        }
        if (batch.resultBytes() > 0)
            queue.zero(device + batch.resultsOffset(), batch.resultBytes());

        std::vector<Launch> launches;
        std::uint64_t jobs = batch.jobsOffset();
        for (const Batch::JobList& list : batch.launches()) {
            std::ranges::copy(list.jobs, mirror(jobs, list.jobs.size()).begin());
            launches.push_back({device, jobs, list.count, list.blocks});
            jobs += list.jobs.size();
        }
        queue.upload(mirror(batch.jobsOffset(), batch.jobBytes()), device + batch.jobsOffset());
        queue.startClock();
        for (std::size_t i = 0; i < launches.size(); ++i)
            queue.launch(batch.launches()[i].kernel, launches[i]);
        queue.stopClock();

        const std::span<std::byte> results = mirror(batch.resultsOffset(), batch.resultBytes());
        if (!results.empty())
            queue.download(device + batch.resultsOffset(), results);
        for (const auto& [staged, offset] : batch.outputs())
            queue.download(device + offset, staged);
        m_kernelSeconds += queue.finish();

        for (const Batch::Collector& collect : batch.collectors())
            collect({results.data(), batch.resultsOffset()});
    }

    std::shared_ptr<LanePool> m_pool;
    Lane m_lane;
    std::size_t m_mostTasks = SIZE_MAX; ///< Lowered when the device's memory runs short.
    double m_kernelSeconds = 0;
};

class GpuBackend final : public Backend {
public:
    GpuBackend(std::shared_ptr<const Accelerator> accelerator, std::int64_t batchElements,
               const HostCodec& hostCodec)
        : m_pool(std::make_shared<LanePool>(std::move(accelerator))), m_batchElements(batchElements),
          m_hostCodec(hostCodec)
    {
    }

    std::string name() const override { return m_pool->accelerator().name(); }
    std::int64_t batchElements() const override { return m_batchElements; }
    const HostCodec& hostCodec() const override { return m_hostCodec; }
    std::unique_ptr<Worker> createWorker() const override { return std::make_unique<GpuWorker>(m_pool); }

    int threadsFor(int requested, int cores) const override
    {
        // Threads that wait for the device sleep, so two more than the cores keep all the cores reading.
        return std::min(requested > 0 ? requested : cores + 2, maxStreams);
    }

    std::optional<TransferSpeeds> measureTransfers() const override
    {
        // Well past any GPU's cache.
        const std::size_t bytes = std::min(std::uint64_t{512} << 20, m_pool->accelerator().freeBytes() / 4);
        // Before the queue, so that they outlive what a failure leaves in it.
        Memory host;
        Memory device;
        const auto queue = m_pool->accelerator().createQueue();
        host = queue->allocatePinned(bytes);
        device = queue->allocateDevice(2 * bytes);
        if (!host || !device)
            return std::nullopt;
        std::fill_n(host.get(), bytes, std::byte{1});
        const auto bestSpeed = [&](const std::function<void()>& transfer) {
            double best = 0;
            for (int round = 0; round < 5; ++round) {
                queue->startClock();
                transfer();
                queue->stopClock();
                best = std::max(best, static_cast<double>(bytes) / queue->finish());
            }
            return best;
        };
        return TransferSpeeds{
            bestSpeed([&] { queue->upload({host.get(), bytes}, device.get()); }),
            2 * bestSpeed([&] { queue->copyOnDevice(device.get(), device.get() + bytes, bytes); })};
    }

private:
    std::shared_ptr<LanePool> m_pool;
    std::int64_t m_batchElements;
    const HostCodec& m_hostCodec;
};

} // namespace

std::shared_ptr<const Backend> gpuBackend(std::shared_ptr<const Accelerator> accelerator,
                                          std::int64_t preferredBatchElements, const HostCodec& hostCodec)
{
    // An element takes at most 5 bytes under the usual schemes, and half of what is free is left to others.
    const auto affordable = static_cast<std::int64_t>(accelerator->freeBytes() / 2 / maxStreams / 5);
    return std::make_shared<GpuBackend>(
        std::move(accelerator), std::clamp<std::int64_t>(affordable, 1, preferredBatchElements), hostCodec);
}

} // namespace quantloupe::gpu
