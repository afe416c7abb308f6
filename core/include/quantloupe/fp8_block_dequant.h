#pragma once

#include <quantloupe/device.h>
#include <quantloupe/dtype.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace quantloupe {

/// Row-major, little-endian elements in host memory that the caller owns. Any alignment will do.
struct TensorView {
    DType dtype = DType::F32;
    std::vector<std::int64_t> shape;
    std::span<const std::byte> bytes;
};

/// Row-major, little-endian elements in host memory.
struct TensorBuffer {
    DType dtype = DType::F32;
    std::vector<std::int64_t> shape;
    std::vector<std::byte> bytes;

    TensorView view() const { return {dtype, shape, bytes}; }
};

/// FP8 weights with one scale for each 128x128 block, as DeepSeek and Qwen ship them.
class Fp8BlockDequant {
public:
    static constexpr std::int64_t blockSize = 128;

    /// Whether the weight is [N, K] and the scale [ceil(N/128), ceil(K/128)]. Only shapes are looked at.
    static bool isBlockScale(const TensorView& weight, const TensorView& scale);

    /// Whether the scale is a scalar or has one element. Only its shape is looked at.
    static bool isTensorScale(const TensorView& scale);

    /// The FP8 matrix times its block or tensor scale, in F32, rounded once to BF16, F16 or F32.
    /// Checkpoints call the scale "inv", but it multiplies. Throws Error for other shapes or types.
    static TensorBuffer dequant(const TensorView& weight, const TensorView& scaleInv,
                                DType outDtype = DType::BF16, Device device = Device::cpu());
};

} // namespace quantloupe
