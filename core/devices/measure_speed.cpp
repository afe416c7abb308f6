#include "core/devices/measure_speed.h"

#include "core/analysis/analyze.h"
#include "core/base/error.h"
#include "core/compute/backends.h"
#include "core/devices/synthetic.h"
#include "core/scheduling/conversion.h"
#include "core/scheduling/passes.h"

#include <quantloupe/fp8_block_dequant.h>

#include <chrono>
#include <cmath>
#include <thread>

namespace quantloupe {
namespace {

using Matrices = std::vector<std::shared_ptr<const Tensor>>;

constexpr Extent timedMatrix{1024, 4096};
/// The best counts: other programs can only slow a run down.
constexpr int timedRounds = 3;
/// Long enough that starting the threads does not show.
constexpr double roundSeconds = 0.025;

/// Runs a job on ever longer lists of matrices, until a round lasts long enough.
double endToEndSpeed(DType dtype, const Execution& execution, Matrices& distinct,
                     const std::function<void(const Matrices&)>& job)
{
    // 128 MiB of BF16, so that most of it comes from memory and not from a cache.
    constexpr std::size_t mostDistinct = 16;
    const auto secondsFor = [&](std::size_t count) {
        while (distinct.size() < std::min(count, mostDistinct))
            distinct.push_back(syntheticMatrix(dtype, timedMatrix));
        Matrices matrices(count);
        for (std::size_t i = 0; i < count; ++i)
            matrices[i] = distinct[i % distinct.size()];
        const auto start = std::chrono::steady_clock::now();
        job(matrices);
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };

    // A batch for every thread, so that the first round makes all the buffers that the others use.
    const Backend& backend = *execution.backend;
    const int threads =
        backend.threadsFor(execution.threads, static_cast<int>(std::thread::hardware_concurrency()));
    auto count =
        static_cast<std::size_t>(ceilDiv(std::max(threads, 1) * backend.batchElements(), timedMatrix.area()));
    // On a busy machine a tiny round would time only the wait for a core.
    count = std::max(count, mostDistinct / 2);
    secondsFor(count);

    double best = 0;
    for (int round = 0; round < timedRounds;) {
        const double seconds = secondsFor(count);
        best = std::max(best, static_cast<double>(count * timedMatrix.area()) / seconds);
        if (seconds >= roundSeconds / 2)
            ++round;
        else
            count *= static_cast<std::size_t>(std::min(roundSeconds / seconds, 16.0));
    }
    return best;
}

/// One batch of many panels, timed by the device's own clock.
class ResidentBatch {
public:
    explicit ResidentBatch(const Execution& execution)
        : m_stop(execution.stop), m_worker(execution.backend->createWorker())
    {
        // Sixteen batches are what a job may hold at once, and several times any GPU's level-2 cache.
        const std::int64_t wanted = std::min(16 * execution.backend->batchElements(), std::int64_t{1} << 28);
        m_extent = {roundUp(ceilDiv(wanted, timedMatrix.cols), timedMatrix.rows), timedMatrix.cols};
        m_stage = m_worker->stage(3 * m_extent.area());
        fillWithWeights(DType::BF16, values());
        fillWithWeights(DType::F8E4M3, codes());
    }

    std::optional<double> analysisSpeed(const Scheme& scheme)
    {
        const Pass pass = planPasses({.shape = {timedMatrix.rows, timedMatrix.cols}}, {&scheme, 1}).front();
        const std::int64_t panels = m_extent.area() / pass.panel.area();
        std::vector<ValueStats> stats(panels);
        std::vector<ErrorStats> errors(panels);
        std::vector<MeasureTask> ranging;
        std::vector<MeasureTask> measuring;
        for (std::int64_t i = 0; i < panels; ++i) {
            const Panel panel{&values()[2 * i * pass.panel.area()], DType::BF16, pass.panel, {-5, 5}};
            ranging.push_back({panel, {}, &stats[i], {}});
            measuring.push_back({panel, pass.tilings, &stats[i], {&errors[i], 1}});
        }
        double seconds = leastSeconds([&] { m_worker->measure(measuring); });
        if (pass.needsOuter)
            seconds += leastSeconds([&] { m_worker->measure(ranging); });
        return speedOf(panels * pass.panel.area(), seconds);
    }

    /// Overwrites the values that analysisSpeed() reads.
    std::optional<double> dequantizationSpeed()
    {
        constexpr Extent tile{Fp8BlockDequant::blockSize, Fp8BlockDequant::blockSize};
        constexpr Extent panel{tile.rows, timedMatrix.cols};
        const std::vector<float> scales(panel.inTiles(tile).area(), 0.02F);
        std::vector<DequantizeTask> tasks;
        for (std::int64_t at = 0; at < m_extent.area(); at += panel.area())
            tasks.push_back(
                {&codes()[at], DType::F8E4M3, panel, tile, {}, scales, DType::BF16, &values()[2 * at]});
        return speedOf(m_extent.area(), leastSeconds([&] { m_worker->dequantize(tasks); }));
    }

private:
    std::span<std::byte> codes() const { return m_stage.first(m_extent.area()); }
    std::span<std::byte> values() const { return m_stage.subspan(m_extent.area()); }

    double leastSeconds(const std::function<void()>& call) const
    {
        double least = std::numeric_limits<double>::infinity();
        for (int round = 0; round < timedRounds; ++round) {
            if (m_stop.stop_requested())
                throw Cancelled();
            call();
            least = std::min(least, m_worker->deviceSeconds().value_or(0));
        }
        return least;
    }

    static std::optional<double> speedOf(std::int64_t elements, double seconds)
    {
        return seconds > 0 ? std::optional(static_cast<double>(elements) / seconds) : std::nullopt;
    }

    std::stop_token m_stop;
    std::unique_ptr<Worker> m_worker;
    Extent m_extent;
    std::span<std::byte> m_stage;
};

double analysisFromHost(const Scheme& scheme, const Execution& execution, Matrices& distinct)
{
    return endToEndSpeed(DType::BF16, execution, distinct, [&](const Matrices& matrices) {
        analyze({.tensors = matrices}, {.schemes = {scheme}}, execution);
    });
}

double dequantizationFromHost(const Execution& execution)
{
    Matrices distinct;
    return endToEndSpeed(DType::F8E4M3, execution, distinct, [&](const Matrices& matrices) {
        std::vector<Conversion> conversions;
        for (const auto& matrix : matrices)
            conversions.push_back({matrix.get(), DType::BF16});
        Scheduler scheduler(execution, conversionCost(conversions));
        convertTensors(conversions, scheduler, [](std::size_t, std::uint64_t, std::span<const std::byte>) {});
    });
}

} // namespace

DeviceSpeeds measureSpeeds(std::span<const std::string> schemes, const Execution& execution)
{
    const Execution silent{execution.backend, execution.threads, execution.stop};
    const bool hasClock = execution.backend->createWorker()->deviceSeconds().has_value();
    Progress progress{0, (schemes.size() + 1) * (hasClock ? 2 : 1)};
    const auto counted = [&](auto figure) {
        ++progress.done;
        if (execution.onProgress)
            execution.onProgress(progress);
        return figure;
    };

    DeviceSpeeds speeds{.backend = execution.backend->name(),
                        .transfers = execution.backend->measureTransfers()};
    Matrices distinct;
    for (const std::string& scheme : schemes)
        speeds.schemes.push_back(
            {scheme, {counted(analysisFromHost(parseScheme(scheme), silent, distinct))}});
    distinct.clear();
    speeds.dequantization.endToEnd = counted(dequantizationFromHost(silent));

    if (hasClock) {
        ResidentBatch batch(silent);
        for (auto& [scheme, speed] : speeds.schemes)
            speed.resident = counted(batch.analysisSpeed(parseScheme(scheme)));
        speeds.dequantization.resident = counted(batch.dequantizationSpeed());
    }
    std::ranges::sort(speeds.schemes, std::greater(),
                      [](const SchemeSpeed& timed) { return timed.speed.forRanking(); });
    return speeds;
}

std::vector<DeviceSpeeds> measureHardware(HardwareDescription& hardware, const Execution& execution)
{
    std::vector<DeviceSpeeds> all;
    for (DeviceDescription& device : hardware.devices) {
        Execution own{nullptr, execution.threads, execution.stop};
        try {
            own.backend = openUnguardedBackend({.device = deviceText(device.device)});
        } catch (const Error& error) {
            device.rankingReason += fmt::format(" It could not be measured. {}", error.what());
            all.emplace_back();
            continue;
        }
        if (execution.onProgress) {
            own.onProgress = [&](Progress part) {
                execution.onProgress(
                    {(all.size() * part.total) + part.done, hardware.devices.size() * part.total});
            };
        }
        const DeviceSpeeds& speeds = all.emplace_back(measureSpeeds(device.ranking, own));
        std::ranges::transform(speeds.schemes, device.ranking.begin(), &SchemeSpeed::scheme);
        device.rankingReason =
            fmt::format("The speed of analysis, not of inference, measured on BF16 weights in {} memory. "
                        "Other programs lower the figures, and close ones change places.",
                        speeds.dequantization.resident ? "the GPU's" : "main");
    }
    return all;
}

} // namespace quantloupe
