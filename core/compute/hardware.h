#pragma once

// The machine's devices in words, for the `hardware` command and the window alike.

#include <quantloupe/hardware_features.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace quantloupe {

class Backend;

/// An instruction set or unit that matters to quantization, present or not.
struct Capability {
    std::string name;  ///< "AVX-512 VNNI"
    std::string gives; ///< "INT8 dot products"
    bool present = false;
};

/// What probing a device shows.
struct DeviceFacts {
    Device device;
    std::string name;              ///< "AMD EPYC 7B13"
    std::uint64_t memoryBytes = 0; ///< 0 if unknown.
    QuantizationHardwareFeatures features;
    std::vector<Capability> capabilities;
};

/// The facts, and what follows from them. Each reason is one or two whole sentences.
struct DeviceDescription : DeviceFacts {
    std::vector<DType> efficientTypes; ///< Among those that weights are stored in, widest first.
    std::int64_t blockSize = 0;        ///< optimalBlockSize()
    std::string blockSizeReason;
    std::vector<std::string> ranking; ///< performanceRanking()
    std::string rankingReason;
};

struct HardwareDescription {
    std::vector<DeviceDescription> devices; ///< The CPU, then each GPU.
    std::string whyNoGpu;                   ///< A sentence; empty if there is a GPU.
};

/// Starts no GPU driver.
const DeviceFacts& thisCpu();
HardwareDescription describeHardware();
DeviceDescription describeDevice(DeviceFacts facts);

struct GpuSurvey {
    std::vector<DeviceFacts> devices;
    std::string whyNone; ///< A sentence that says what is missing, if there are no devices.
    /// Takes one of the devices. Throws a device Error if it cannot be used.
    std::function<std::shared_ptr<const Backend>(const DeviceFacts&)> open;

    /// Throws a device Error that says what is missing.
    const DeviceFacts& find(Device device) const;
};

/// Starts the driver, which is slow.
GpuSurvey surveyGpus();

/// Lets a GPU library add its devices, before any thread asks for them. Returns the probe that it replaces.
using GpuProbe = std::function<GpuSurvey()>;
GpuProbe registerGpuProbe(GpuProbe probe);

} // namespace quantloupe
