#include "core/compute/guarded_backend.h"

#include "core/base/error.h"
#include "core/compute/conformance.h"
#include "core/compute/cpu_backend.h"
#include "core/compute/disagreement.h"
#include "core/formats/dtype_traits.h"

#include <map>
#include <mutex>

namespace quantloupe {
namespace {

/// A prime, so that the checked panels do not lie at the same place in every tensor.
constexpr std::uint64_t panelsPerCheck = 31;

/// What this process has learned about one GPU.
class GpuTrust {
public:
    /// Runs the conformance run if it is due, and throws if the GPU has ever given a wrong result.
    void require(const Backend& gpu)
    {
        const std::scoped_lock lock(m_mutex);
        if (!m_hasRunConformance) {
            if (const std::string text = checkBriefly(gpu); !text.empty())
                m_fault = fmt::format("{} failed its conformance run ({})", gpu.name(), text);
            m_hasRunConformance = true;
        }
        if (!m_fault.empty())
            throw deviceError("{}. Use --device cpu; `quantloupe selftest` tests the GPU in full.", m_fault);
    }

    void revoke(const Backend& gpu, const std::string& disagreement)
    {
        const std::scoped_lock lock(m_mutex);
        if (m_fault.empty())
            m_fault = fmt::format("{} gave a wrong result ({})", gpu.name(), disagreement);
    }

private:
    std::mutex m_mutex;
    bool m_hasRunConformance = false;
    std::string m_fault; ///< The first one.
};

/// A GPU has one backend for the life of the process, so its backend identifies it.
std::shared_ptr<GpuTrust> trustIn(const std::shared_ptr<const Backend>& gpu)
{
    static std::mutex mutex;
    static std::map<std::weak_ptr<const Backend>, std::shared_ptr<GpuTrust>, std::owner_less<>> known;
    const std::scoped_lock lock(mutex);
    return known.try_emplace(gpu, std::make_shared<GpuTrust>()).first->second;
}

std::string taskText(const MeasureTask& task)
{
    return fmt::format("measuring {}x{} {} values", task.panel.extent.rows, task.panel.extent.cols,
                       dtypeName(task.panel.dtype));
}

std::string taskText(const QuantizeTask& task)
{
    return fmt::format("quantizing {}x{} {} values", task.panel.extent.rows, task.panel.extent.cols,
                       dtypeName(task.panel.dtype));
}

std::string taskText(const DequantizeTask& task)
{
    return fmt::format("dequantizing {}x{} {} codes to {}", task.extent.rows, task.extent.cols,
                       dtypeName(task.codeType), dtypeName(task.outType));
}

std::string tilingKey(const Tiling& tiling)
{
    const Recipe& recipe = tiling.recipe;
    return fmt::format(" {} {} {} {} {} {} {} {}x{} {}", static_cast<int>(recipe.coding),
                       static_cast<int>(recipe.rule), static_cast<int>(recipe.scaleType),
                       recipe.powerOfTwoScale, recipe.bits, recipe.spec.bias, recipe.searches,
                       tiling.tile.rows, tiling.tile.cols, tiling.tileIsOuter);
}

/// Tasks with the same key take the same paths through the kernels.
std::string taskKey(const MeasureTask& task)
{
    std::string key = fmt::format("{} {}", taskText(task), task.panel.colWeights != nullptr);
    for (const Tiling& tiling : task.tilings)
        key += tilingKey(tiling);
    return key;
}

std::string taskKey(const QuantizeTask& task)
{
    return fmt::format("{} {} {} {}{}", taskText(task), task.panel.colWeights != nullptr, task.codes.empty(),
                       task.tileErrors.empty(), tilingKey(task.tiling));
}

std::string taskKey(const DequantizeTask& task)
{
    return fmt::format("{} {}x{}", taskText(task), task.tile.rows, task.tile.cols);
}

/// Chooses the panels of one job that the CPU repeats.
class PanelSampler {
public:
    bool isDue(const std::string& key)
    {
        const std::scoped_lock lock(m_mutex);
        return m_seen[key]++ % panelsPerCheck == 0;
    }

private:
    std::mutex m_mutex;
    std::map<std::string, std::uint64_t> m_seen;
};

/// What the workers of one job share.
struct JobGuard {
    std::shared_ptr<const Backend> gpu;
    std::shared_ptr<GpuTrust> trust;
    std::shared_ptr<PanelSampler> sampler;
};

class GuardedWorker final : public Worker {
public:
    explicit GuardedWorker(JobGuard guard)
        : m_guard(std::move(guard)), m_worker(m_guard.gpu->createWorker()),
          m_cpu(cpuBackend(kernelsWith(m_guard.gpu->hostCodec()))->createWorker())
    {
    }

    std::span<std::byte> stage(std::size_t bytes) override { return m_worker->stage(bytes); }
    std::optional<double> deviceSeconds() const override { return m_worker->deviceSeconds(); }

    void measure(std::span<const MeasureTask> tasks) override
    {
        m_worker->measure(tasks);
        checkSome(tasks);
    }

    void quantize(std::span<const QuantizeTask> tasks) override
    {
        m_worker->quantize(tasks);
        checkSome(tasks);
    }

    void dequantize(std::span<const DequantizeTask> tasks) override
    {
        m_worker->dequantize(tasks);
        checkSome(tasks);
    }

private:
    template <typename Task>
    void checkSome(std::span<const Task> tasks)
    {
        for (const Task& task : tasks) {
            if (!m_guard.sampler->isDue(taskKey(task)) || disagreementOf({}, task, *m_cpu).empty())
                continue;
            // The CPU's vector kernels round their sums too, so the slow reference has the last word.
            const auto reference = cpuBackend(referenceKernels())->createWorker();
            if (const std::string text = disagreementOf(taskText(task), task, *reference); !text.empty()) {
                m_guard.trust->revoke(*m_guard.gpu, text);
                break;
            }
        }
        m_guard.trust->require(*m_guard.gpu);
    }

    JobGuard m_guard;
    std::unique_ptr<Worker> m_worker;
    std::unique_ptr<Worker> m_cpu;
};

class GuardedBackend final : public Backend {
public:
    explicit GuardedBackend(JobGuard guard) : m_guard(std::move(guard)) {}

    std::string name() const override { return gpu().name(); }
    std::int64_t batchElements() const override { return gpu().batchElements(); }
    const HostCodec& hostCodec() const override { return gpu().hostCodec(); }
    int threadsFor(int requested, int cores) const override { return gpu().threadsFor(requested, cores); }
    std::optional<TransferSpeeds> measureTransfers() const override { return gpu().measureTransfers(); }
    void requireTrusted() const override { m_guard.trust->require(gpu()); }

    std::unique_ptr<Worker> createWorker() const override
    {
        requireTrusted();
        return std::make_unique<GuardedWorker>(m_guard);
    }

private:
    const Backend& gpu() const { return *m_guard.gpu; }

    JobGuard m_guard;
};

} // namespace

std::shared_ptr<const Backend> guardedBackend(std::shared_ptr<const Backend> gpu)
{
    auto trust = trustIn(gpu);
    return std::make_shared<GuardedBackend>(
        JobGuard{std::move(gpu), std::move(trust), std::make_shared<PanelSampler>()});
}

} // namespace quantloupe
