#pragma once

#include <quantloupe/device.h>
#include <quantloupe/dtype.h>

#include <cstdint>
#include <string>
#include <vector>

namespace quantloupe {

/// What a device offers for quantized arithmetic. The default claims nothing, and is safe anywhere.
struct QuantizationHardwareFeatures {
    bool supportsInt8Simd = false;       ///< Vector arithmetic on bytes.
    bool supportsInt4Packed = false;     ///< Unpacks and looks up 4-bit codes in vector registers.
    bool supportsVnni = false;           ///< A CPU's INT8 dot product: VNNI, or Arm's SDOT.
    bool supportsDp4a = false;           ///< A GPU's INT8 dot product.
    bool supportsTensorCores = false;    ///< Matrix units: a GPU's tensor cores, or a CPU's AMX.
    bool supportsMixedPrecision = false; ///< 16-bit floats in, F32 arithmetic, with no software conversion.
    std::int64_t maxParallelOps = 1;     ///< Threads that this process can run at once.

    Device::Kind deviceKind = Device::Kind::Cpu;
    /// A CPU thread's share of the level-2 cache; 0 if unknown.
    std::int64_t cacheBytes = 0;
    /// The types narrower than F32 that have instructions of their own.
    std::vector<DType> nativeFloats;

    /// Probes the device. Throws a device Error if it is not there.
    static QuantizationHardwareFeatures detectForDevice(Device device);

    /// Whether the device has instructions for the type, so that it needs no emulation.
    bool supportsDtypeEfficiently(DType dtype) const;

    /// How many elements to hand a thread, or a GPU, at once. It is not the tile that shares a scale.
    std::int64_t optimalBlockSize() const;

    /// Schemes as `--scheme` takes them, the fastest to analyse first. An estimate, not a measurement.
    std::vector<std::string> performanceRanking() const;

    friend bool operator==(const QuantizationHardwareFeatures&,
                           const QuantizationHardwareFeatures&) = default;
};

} // namespace quantloupe
