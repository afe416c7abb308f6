#include "core/compute/backends.h"

#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/compute/cpu_backend.h"
#include "core/compute/guarded_backend.h"
#include "core/compute/hardware.h"

#include <fmt/format.h>

namespace quantloupe {
namespace {

const CpuKernels& widestKernels()
{
    const auto& targets = vectorTargets();
    const auto usable =
        std::ranges::find_if(targets, [](const VectorTarget& t) { return t.kernels != nullptr; });
    return usable == targets.end() ? referenceKernels() : *usable->kernels;
}

const CpuKernels& kernelsNamed(const std::string& text)
{
    const std::string name = lowercase(trimmed(text));
    if (name == "auto")
        return widestKernels();
    if (name == referenceKernels().name)
        return referenceKernels();
    const auto& targets = vectorTargets();
    const auto target = std::ranges::find(targets, name, &VectorTarget::name);
    if (target == targets.end())
        throw usageError("\"{}\" is not a SIMD target; give auto, {}.", text, fmt::join(simdTargets(), ", "));
    if (target->kernels == nullptr)
        throw deviceError("This CPU lacks {}; it has {}.", name, fmt::join(simdTargets(), ", "));
    return *target->kernels;
}

/// Ranks take the GPUs in turn. There must be at least one.
const DeviceFacts& gpuOfRank(const GpuSurvey& gpus, std::size_t localRank)
{
    return gpus.devices[localRank % gpus.devices.size()];
}

/// Starts at this rank's GPU. Null if none opens.
std::shared_ptr<const Backend> firstGpuThatOpens(int localRank)
{
    const GpuSurvey gpus = surveyGpus();
    for (std::size_t tried = 0; tried < gpus.devices.size(); ++tried) {
        try {
            return gpus.open(gpuOfRank(gpus, localRank + tried));
        } catch (const Error&) {
            continue; // Busy, full or too old. Asking for it by name says which.
        }
    }
    return nullptr;
}

/// Null if the job is for the CPU.
std::shared_ptr<const Backend> chosenGpu(const BackendChoice& choice, const Workload& workload)
{
    const std::optional<Device> device = parseDevice(choice.device);
    const bool namesSimd = lowercase(trimmed(choice.simd)) != "auto";
    if (device && device->kind == Device::Kind::Cuda) {
        if (namesSimd)
            throw usageError("--simd {} is for the CPU, so it cannot go with --device {}.", choice.simd,
                             choice.device);
        const GpuSurvey gpus = surveyGpus();
        const DeviceFacts& named = gpus.find(*device); // Throws if there is none.
        return gpus.open(contains(choice.device, ":") ? named : gpuOfRank(gpus, choice.localRank));
    }
    if (!device && !namesSimd && estimateTime(workload, thisCpu(), choice.threads).favoursGpu())
        return firstGpuThatOpens(choice.localRank);
    return nullptr;
}

} // namespace

std::optional<Device> parseDevice(std::string_view text)
{
    const std::string name = lowercase(trimmed(text));
    if (name == "auto")
        return std::nullopt;
    if (name == "cpu")
        return Device::cpu();
    if (name == "cuda")
        return Device::cuda();
    constexpr std::string_view prefix = "cuda:";
    if (name.starts_with(prefix)) {
        if (const int index = parseInteger<int>(name.substr(prefix.size())).value_or(-1); index >= 0)
            return Device::cuda(index);
    }
    throw usageError("\"{}\" is not a device; give auto, cpu, cuda or cuda:N.", text);
}

std::string deviceText(Device device)
{
    return device.kind == Device::Kind::Cpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

std::vector<std::string> simdTargets()
{
    std::vector<std::string> names;
    for (const VectorTarget& target : vectorTargets()) {
        if (target.kernels != nullptr)
            names.emplace_back(target.name);
    }
    names.emplace_back(referenceKernels().name);
    return names;
}

const HostCodec& fastestCodec()
{
    return widestKernels().codec;
}

std::shared_ptr<const Backend> openBackend(const BackendChoice& choice, const Workload& workload)
{
    auto gpu = chosenGpu(choice, workload);
    return gpu ? guardedBackend(std::move(gpu)) : cpuBackend(kernelsNamed(choice.simd));
}

std::shared_ptr<const Backend> openUnguardedBackend(const BackendChoice& choice)
{
    const auto gpu = chosenGpu(choice, {});
    return gpu ? gpu : cpuBackend(kernelsNamed(choice.simd));
}

} // namespace quantloupe
