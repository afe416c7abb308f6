#pragma once

#include <quantloupe/dtype.h>

#include <cstddef>

namespace quantloupe {

/// Bulk conversions on the CPU, scalar or vector. Pointers need neither alignment nor padding.
struct HostCodec {
    /// From any type for which canWiden() holds.
    void (*widen)(DType from, const std::byte* in, std::size_t count, float* out);
    /// To BF16, F16 or F32, ties to even.
    void (*narrow)(const float* in, std::size_t count, DType to, std::byte* out);
    /// Multiplies values[i] by scales[(skipped + i) / run].
    void (*scaleRuns)(float* values, std::size_t count, const float* scales, std::size_t run,
                      std::size_t skipped);
};

const HostCodec& scalarCodec();
/// On the widest vector unit that this CPU has.
const HostCodec& fastestCodec();

} // namespace quantloupe
