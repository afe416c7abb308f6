#pragma once

// CUDA's answers as plain data, so that what they mean can be tested without a GPU or a toolkit.

#include "core/compute/hardware.h"

#include <optional>

namespace quantloupe::gpu {

struct GpuProperties {
    std::string name;
    int computeCapability = 0; ///< 86 for 8.6.
    std::uint64_t memoryBytes = 0;
    int multiprocessors = 0;
    int threadsPerMultiprocessor = 0;
};

struct CudaProbe {
    enum class Failure : std::uint8_t { None, Driver, Other };

    int toolkitVersion = 0; ///< 13000 for 13.0; 0 in a build without one.
    int driverVersion = 0;  ///< The latest CUDA that the driver runs; 0 if there is no driver.
    Failure failure = Failure::None;
    std::string failureText;                   ///< The call, and CUDA's words.
    std::optional<std::string> visibleDevices; ///< CUDA_VISIBLE_DEVICES
    std::vector<GpuProperties> devices;
};

/// Starts the driver, but takes no memory on any GPU.
CudaProbe probeCuda();

DeviceFacts gpuFacts(int index, const GpuProperties& gpu);
/// The devices, or what is missing. It leaves GpuSurvey::open empty.
GpuSurvey gpuSurvey(const CudaProbe& probe);

} // namespace quantloupe::gpu
