#include "core/compute/cpu_backend.h"

#include "core/base/assertion.h"
#include "core/formats/dtype_traits.h"

#include <quantloupe/hardware_features.h>

#include <cmath>

namespace quantloupe {
namespace {

void assertValidPanel(const Panel& panel)
{
    QUANTLOUPE_ASSERT(panel.extent.area() > 0);
    QUANTLOUPE_ASSERT(isComputeType(panel.dtype));
    QUANTLOUPE_ASSERT((panel.rowWeights == nullptr) == (panel.colWeights == nullptr));
}

/// Whether vector kernels are exact enough for a panel.
bool isOrdinary(const ValueStats& values)
{
    const float amax = values.range().amax();
    return std::isfinite(values.sumSquares) && (amax == 0 || (amax >= leastSafeAmax && amax <= mostSafeAmax));
}

/// Errors can be far smaller than any value, where nearly all values are on the format's grid.
bool squaresVanished(const ErrorStats& errors)
{
    return errors.maxAbsError != 0 && errors.maxAbsError < leastSafeError;
}

class CpuWorker final : public Worker {
public:
    explicit CpuWorker(const CpuKernels& kernels) : m_kernels(kernels) {}

    std::span<std::byte> stage(std::size_t bytes) override
    {
        const std::size_t padded = bytes + (2 * panelAlignment);
        if (m_stage.size() < padded) {
            m_stage = std::vector<std::byte>(); // Frees the old one first.
            m_stage.resize(padded);
        }
        void* start = m_stage.data();
        std::size_t space = m_stage.size();
        return {static_cast<std::byte*>(std::align(panelAlignment, bytes, start, space)), bytes};
    }

    void measure(std::span<const MeasureTask> tasks) override
    {
        for (const MeasureTask& task : tasks) {
            assertValidPanel(task.panel);
            QUANTLOUPE_ASSERT(task.values != nullptr && task.errors.size() >= task.tilings.size());
            const ValueStats values = summarize(task.panel);
            *task.values = values;
            if (task.tilings.empty())
                continue;
            const std::optional<Panel> ordinary = forVectors(task.panel, values);
            for (std::size_t i = 0; i < task.tilings.size(); ++i)
                run({.panel = task.panel, .tiling = task.tilings[i], .errors = &task.errors[i]}, ordinary,
                    values);
        }
    }

    void quantize(std::span<const QuantizeTask> tasks) override
    {
        for (const QuantizeTask& task : tasks) {
            assertValidPanel(task.panel);
            QUANTLOUPE_ASSERT(task.codes.empty() || std::ssize(task.codes) >= task.panel.extent.area());
            const ValueStats values = summarize(task.panel);
            if (task.values != nullptr)
                *task.values = values;
            run(task, forVectors(task.panel, values), values);
        }
    }

    void dequantize(std::span<const DequantizeTask> tasks) override
    {
        for (const DequantizeTask& task : tasks) {
            QUANTLOUPE_ASSERT(isComputeType(task.outType));
            QUANTLOUPE_ASSERT(std::ssize(task.scales) >= task.tilesTouched().area());
            for (std::int64_t row = 0; row < task.extent.rows; ++row)
                dequantizeRow(task, row);
        }
    }

private:
    void run(const QuantizeTask& task, const std::optional<Panel>& ordinary, const ValueStats& values) const
    {
        if (ordinary) {
            QuantizeTask inVectors = task;
            inVectors.panel = *ordinary;
            m_kernels.quantize(inVectors);
            if (task.errors == nullptr)
                return;
            task.errors->count = values.finite;
            if (!squaresVanished(*task.errors))
                return;
        }
        referenceKernels().quantize(task);
    }

    ValueStats summarize(const Panel& panel) const
    {
        const ValueStats values = m_kernels.summarize(panel);
        return isOrdinary(values) ? values : referenceKernels().summarize(panel);
    }

    /// The panel as vector kernels can take it, if they can. A 0 in place of a NaN or an infinity changes
    /// no scale and no sum.
    std::optional<Panel> forVectors(const Panel& panel, const ValueStats& values)
    {
        if (!isOrdinary(values))
            return std::nullopt;
        if (values.nonfinite == 0)
            return panel;
        m_finite.resize(panel.extent.area() + panelAlignment);
        m_kernels.codec.widen(panel.dtype, panel.data, panel.extent.area(), m_finite.data());
        std::ranges::replace_if(m_finite, [](float value) { return !isFinite(value); }, 0.0F);
        return Panel{std::as_bytes(std::span(m_finite)).data(),
                     DType::F32,
                     panel.extent,
                     panel.outer,
                     panel.rowWeights,
                     panel.colWeights};
    }

    void dequantizeRow(const DequantizeTask& task, std::int64_t row)
    {
        const HostCodec& codec = m_kernels.codec;
        const std::int64_t tileRow = (task.skipped.rows + row) / task.tile.rows;
        const float* scales = &task.scales[tileRow * task.tilesTouched().cols];
        for (std::int64_t col = 0; col < task.extent.cols; col += std::ssize(m_stretch)) {
            const std::int64_t first = (row * task.extent.cols) + col;
            const std::int64_t count = std::min(std::ssize(m_stretch), task.extent.cols - col);
            codec.widen(task.codeType, task.codes + first, count, m_stretch.data());
            codec.scaleRuns(m_stretch.data(), count, scales, task.tile.cols, task.skipped.cols + col);
            codec.narrow(m_stretch.data(), count, task.outType, task.out + byteCount(task.outType, first));
        }
    }

    alignas(64) std::array<float, 2048> m_stretch{}; ///< Stays in the first-level cache.
    const CpuKernels& m_kernels;
    std::vector<std::byte> m_stage;
    std::vector<float> m_finite;
};

class CpuBackend final : public Backend {
public:
    explicit CpuBackend(const CpuKernels& kernels) : m_kernels(kernels) {}

    std::string name() const override { return "cpu/" + std::string(m_kernels.name); }
    std::int64_t batchElements() const override { return m_batchElements; }
    const HostCodec& hostCodec() const override { return m_kernels.codec; }
    std::unique_ptr<Worker> createWorker() const override { return std::make_unique<CpuWorker>(m_kernels); }

private:
    const CpuKernels& m_kernels;
    std::int64_t m_batchElements = static_cast<std::int64_t>(
        QuantizationHardwareFeatures::detectForDevice(Device::cpu()).optimalBlockSize());
};

} // namespace

const CpuKernels& kernelsWith(const HostCodec& codec)
{
    for (const VectorTarget& target : vectorTargets()) {
        if (target.kernels != nullptr && &target.kernels->codec == &codec)
            return *target.kernels;
    }
    return referenceKernels();
}

std::shared_ptr<const Backend> cpuBackend(const CpuKernels& kernels)
{
    return std::make_shared<CpuBackend>(kernels);
}

} // namespace quantloupe
