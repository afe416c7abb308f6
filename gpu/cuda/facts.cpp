// What CUDA's answers mean. Nothing here looks at the machine that it runs on.

#include "core/base/text.h"
#include "gpu/cuda/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace quantloupe::gpu {
namespace {

/// The small Turing chips have compute capability 7.5 and no tensor cores, and only the name tells.
bool isSmallTuring(const GpuProperties& gpu)
{
    constexpr std::array models{"GTX 16", " MX",    " T400",  " T500", " T550",
                                " T600",  " T1000", " T1200", " T2000"};
    return gpu.computeCapability == 75 &&
           std::ranges::any_of(models, [&](const char* model) { return contains(gpu.name, model); });
}

std::string cudaVersionText(int version)
{
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string whatIsMissing(const CudaProbe& probe)
{
    if (probe.toolkitVersion == 0)
        return "This build has no CUDA support: it was made without the CUDA Toolkit (12.0 or later).";
    if (probe.failure == CudaProbe::Failure::Driver && probe.driverVersion == 0)
        return "No NVIDIA driver was found, and CUDA needs one.";
    if (probe.failure == CudaProbe::Failure::Driver) {
        return fmt::format(
            "The NVIDIA driver is too old: it runs CUDA {}, and this build uses {}. Update the "
            "driver, or build with an older CUDA Toolkit.",
            cudaVersionText(probe.driverVersion), cudaVersionText(probe.toolkitVersion));
    }
    if (probe.failure == CudaProbe::Failure::Other)
        return fmt::format("CUDA cannot start: {}.", probe.failureText);
    if (probe.visibleDevices) {
        return fmt::format("The NVIDIA driver finds no CUDA device; CUDA_VISIBLE_DEVICES is \"{}\".",
                           excerpt(*probe.visibleDevices));
    }
    return "The NVIDIA driver finds no CUDA device.";
}

} // namespace

DeviceFacts gpuFacts(int index, const GpuProperties& gpu)
{
    const auto since = [&](int capability) { return gpu.computeCapability >= capability; };
    const bool dp4a = since(61);
    const bool tensorCores = since(70) && !isSmallTuring(gpu);

    DeviceFacts facts{Device::cuda(index), gpu.name, gpu.memoryBytes};
    facts.capabilities = {
        {"DP4A", "INT8 dot products", dp4a},
        {"FP16 tensor cores", "F16 matrix multiplication", tensorCores},
        {"INT8 tensor cores", "INT8 matrix multiplication", tensorCores && since(75)},
        {"BF16 tensor cores", "BF16 matrix multiplication and conversion", since(80)},
        {"FP8 tensor cores", "E4M3 and E5M2 matrix multiplication and conversion", since(89)},
        {"FP4 tensor cores", "block-scaled E2M1 matrix multiplication", since(100)},
    };
    QuantizationHardwareFeatures& features = facts.features;
    features = {.supportsInt8Simd = dp4a,
                .supportsInt4Packed = dp4a, // The byte permute spreads 4-bit codes for it.
                .supportsDp4a = dp4a,
                .supportsTensorCores = tensorCores,
                .supportsMixedPrecision = true, // Every CUDA device converts F16.
                .maxParallelOps = std::int64_t{gpu.multiprocessors} * gpu.threadsPerMultiprocessor,
                .deviceKind = Device::Kind::Cuda,
                .nativeFloats = {DType::F16}};
    if (since(80))
        features.nativeFloats.push_back(DType::BF16);
    if (since(89))
        features.nativeFloats.insert(features.nativeFloats.end(), {DType::F8E4M3, DType::F8E5M2});
    if (since(100))
        features.nativeFloats.push_back(DType::F4);
    return facts;
}

GpuSurvey gpuSurvey(const CudaProbe& probe)
{
    if (probe.devices.empty())
        return {.whyNone = whatIsMissing(probe)};
    GpuSurvey survey;
    for (const GpuProperties& gpu : probe.devices)
        survey.devices.push_back(gpuFacts(static_cast<int>(survey.devices.size()), gpu));
    return survey;
}

} // namespace quantloupe::gpu
