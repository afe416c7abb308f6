#include "core/devices/selftest.h"

#include "core/analysis/analyze.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/cpu_backend.h"
#include "core/compute/disagreement.h"
#include "core/compute/hardware.h"
#include "core/devices/product_check.h"
#include "core/devices/synthetic.h"
#include "core/scheduling/conversion.h"

namespace quantloupe {
namespace {

/// A GPU would take all of a small checkpoint in one batch, and so on one thread.
class SmallBatches final : public Backend {
public:
    explicit SmallBatches(std::shared_ptr<const Backend> backend) : m_backend(std::move(backend)) {}

    std::string name() const override { return m_backend->name(); }
    std::int64_t batchElements() const override { return 1 << 18; }
    const HostCodec& hostCodec() const override { return m_backend->hostCodec(); }
    std::unique_ptr<Worker> createWorker() const override { return m_backend->createWorker(); }

private:
    std::shared_ptr<const Backend> m_backend;
};

/// Whole jobs on a small checkpoint, whose ragged matrices take from a fraction of a panel to several.
class EngineCheck {
public:
    explicit EngineCheck(std::stop_token stop)
        : m_stop(std::move(stop)), m_analysis(analysisOn(alone(cpuBackend(referenceKernels())))),
          m_bytes(bytesOn(alone(cpuBackend(referenceKernels()))))
    {
    }

    std::string checkAnalysis(const std::shared_ptr<const Backend>& backend) const
    {
        const Analysis threaded = analysisOn(onThreads(backend));
        const Analysis single = analysisOn(alone(backend));
        for (std::size_t t = 0; t < m_analysis.tensors.size(); ++t) {
            const TensorAnalysis& found = threaded.tensors[t];
            const TensorAnalysis& expected = m_analysis.tensors[t];
            if (std::string text = disagreementOf(found.name, found.values, expected.values); !text.empty())
                return text;
            for (std::size_t s = 0; s < m_analysis.schemes.size(); ++s) {
                const std::string place = fmt::format("{} under {}", found.name, m_analysis.schemes[s]);
                const ErrorStats& errors = found.results[s].errors;
                if (std::string text = disagreementOf(place, errors, expected.results[s].errors);
                    !text.empty())
                    return text;
                const ErrorStats& again = single.tensors[t].results[s].errors;
                if (errors.noise != again.noise || errors.signal != again.signal)
                    return place + ": the sums depend on the number of threads";
            }
        }
        return {};
    }

    std::string checkBytes(const std::shared_ptr<const Backend>& backend) const
    {
        const std::vector<std::byte> found = bytesOn(onThreads(backend));
        const auto at = std::ranges::mismatch(found, m_bytes).in1;
        if (at == found.end())
            return {};
        return fmt::format("{}: byte {} of the BF16 output is not the reference's", quantized().info().name,
                           at - found.begin());
    }

private:
    Execution alone(std::shared_ptr<const Backend> backend) const { return {std::move(backend), 1, m_stop}; }

    Execution onThreads(std::shared_ptr<const Backend> backend) const
    {
        return {std::make_shared<SmallBatches>(std::move(backend)), 4, m_stop};
    }

    const Tensor& quantized() const { return *m_checkpoint.tensors.back(); }

    Analysis analysisOn(const Execution& execution) const
    {
        return analyze(m_checkpoint, {.schemes = parseSchemes("fp8,int8:tensor,nvfp4,nf4")}, execution);
    }

    std::vector<std::byte> bytesOn(const Execution& execution) const
    {
        return convertedBytes({&quantized(), DType::BF16}, execution);
    }

    std::stop_token m_stop;
    Checkpoint m_checkpoint{
        .tensors = {syntheticMatrix(DType::BF16, {400, 1100}), syntheticMatrix(DType::F16, {70, 192}),
                    syntheticMatrix(DType::F32, {3, 5}), syntheticMatrix(DType::F8E4M3, {300, 1000})}};
    Analysis m_analysis;
    std::vector<std::byte> m_bytes;
};

struct PlannedCheck {
    std::string subject;
    std::function<std::string()> disagreement;
};

std::vector<PlannedCheck> checksFor(const std::shared_ptr<const Backend>& backend, const EngineCheck& engine)
{
    std::vector<PlannedCheck> checks;
    // Holding the reference's kernels against themselves would show nothing.
    if (backend->name() != cpuBackend(referenceKernels())->name()) {
        for (const std::string& scheme : conformanceSchemes())
            checks.push_back({scheme, [=] { return checkScheme(*backend, scheme).disagreement; }});
        checks.push_back({"dequantize", [=] { return checkDequantization(*backend).disagreement; }});
    }
    checks.push_back({"threaded analyze", [backend, &engine] { return engine.checkAnalysis(backend); }});
    checks.push_back({"threaded dequantize", [backend, &engine] { return engine.checkBytes(backend); }});
    return checks;
}

/// A device that fails has failed the check; the other devices still get their turn.
std::string outcomeOf(const PlannedCheck& check)
{
    try {
        return check.disagreement();
    } catch (const Error& error) {
        return error.what();
    }
}

} // namespace

std::size_t BackendChecks::passed() const
{
    return std::ranges::count(checks, std::string(), &ConformanceResult::disagreement);
}

SelftestResult testBackends(std::span<const std::shared_ptr<const Backend>> backends,
                            const Execution& execution)
{
    const EngineCheck engine(execution.stop);
    std::vector<std::vector<PlannedCheck>> plans;
    Progress progress;
    for (const auto& backend : backends)
        progress.total += plans.emplace_back(checksFor(backend, engine)).size();
    // Models run on the same product whatever the backend, so it is checked once, with the first.
    if (!backends.empty() && backends.front()->name().starts_with("cpu/")) {
        plans.front().push_back({"matrix product", checkMatrixProduct});
        ++progress.total;
    }

    SelftestResult result;
    for (std::size_t i = 0; i < backends.size(); ++i) {
        BackendChecks& tested = result.backends.emplace_back(BackendChecks{backends[i]->name()});
        for (const PlannedCheck& check : plans[i]) {
            if (execution.stop.stop_requested())
                throw Cancelled();
            const std::string outcome = outcomeOf(check);
            tested.checks.push_back({check.subject, outcome});
            if (!outcome.empty()) {
                result.findings.push_back({FindingCode::BackendDisagrees, Severity::Error, std::nullopt,
                                           fmt::format("{} fails {}: {}{}", tested.backend, check.subject,
                                                       outcome, outcome.ends_with('.') ? "" : ".")});
            }
            ++progress.done;
            if (execution.onProgress)
                execution.onProgress(progress);
        }
    }
    return result;
}

SelftestResult selftest(const BackendChoice& choice, const Execution& execution)
{
    const std::optional<Device> device = parseDevice(choice.device);
    const bool everyTarget = lowercase(trimmed(choice.simd)) == "auto";
    std::vector<std::shared_ptr<const Backend>> backends;
    if (device && device->kind != Device::Kind::Cpu) {
        backends.push_back(openUnguardedBackend(choice));
    } else {
        for (const std::string& target : everyTarget ? simdTargets() : std::vector{choice.simd})
            backends.push_back(openBackend({"cpu", target}));
    }

    const HardwareDescription hardware = !device && everyTarget ? describeHardware() : HardwareDescription();
    std::vector<Finding> unusable;
    for (const DeviceDescription& other : hardware.devices) {
        try {
            if (other.device.kind != Device::Kind::Cpu)
                backends.push_back(openUnguardedBackend({.device = deviceText(other.device)}));
        } catch (const Error& error) {
            unusable.push_back({FindingCode::GpuUnusable, Severity::Warning, std::nullopt, error.what()});
        }
    }
    SelftestResult result = testBackends(backends, execution);
    result.findings.insert(result.findings.end(), unusable.begin(), unusable.end());
    if (!hardware.whyNoGpu.empty())
        result.findings.push_back(
            {FindingCode::NoGpu, Severity::Note, std::nullopt, "No GPU was tested. " + hardware.whyNoGpu});
    return result;
}

} // namespace quantloupe
