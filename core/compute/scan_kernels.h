#pragma once

#include "core/base/shape.h"

#include <cstddef>
#include <string_view>

namespace quantloupe {

/// How a byte holds a number.
enum class ByteCoding : std::uint8_t { SignAndMagnitude, Fnuz, TwosComplement };

/// Grows with the magnitude of what `code` stands for. Infinity and NaN rank above every number.
constexpr std::uint8_t rankOf(ByteCoding coding, std::uint8_t code)
{
    if (coding == ByteCoding::TwosComplement)
        return static_cast<std::uint8_t>(std::min<int>(code, 256 - code));
    return coding == ByteCoding::Fnuz && code == 0x80 ? 0xFF : code & 0x7F;
}

/// Loops that find the largest magnitudes without decoding. Pointers need neither alignment nor padding.
struct ScanKernels {
    /// Raises peaks[i] to the highest rank in the i-th `run` columns of dense codes. Returns the highest.
    std::uint8_t (*raisePeaks)(ByteCoding coding, const std::uint8_t* codes, Extent extent, std::int64_t run,
                               std::uint8_t* peaks);
    /// The bits of the largest magnitude among floats of 16 or 32 bits. A NaN's are above infinity's.
    std::uint32_t (*peakBits)(int bits, const std::byte* values, std::int64_t count);
};

/// `target` is one of simdTargets().
const ScanKernels& scanKernels(std::string_view target);

} // namespace quantloupe
