#pragma once

#include <quantloupe/dtype.h>

#include <cstddef>
#include <cstdint>

namespace quantloupe {

/// Real floating-point types, of any width.
bool isFloat(DType dtype);
/// Whether widenScalar() reads it: all types of whole bytes but the complex one.
bool canWiden(DType dtype);
/// BF16, F16 and F32, which backends take and give as they are.
bool isComputeType(DType dtype);

inline std::uint64_t byteCount(DType dtype, std::int64_t elements)
{
    return ((static_cast<std::uint64_t>(elements) * dtypeBits(dtype)) + 7) / 8;
}

/// The reference conversions. Bytes need no alignment. Narrowing is to a compute type, ties to even.
void widenScalar(DType from, const std::byte* in, std::size_t count, float* out);
void narrowScalar(const float* in, std::size_t count, DType to, std::byte* out);

} // namespace quantloupe
