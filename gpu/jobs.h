#pragma once

// What the host tells the kernels, and what they answer. A launch works on one arena of device memory, and
// every position here is a byte offset into it.

#include "core/compute/scale_search.h"
#include "core/results/statistics.h"

#include <quantloupe/dtype.h>

namespace quantloupe::gpu {

inline constexpr std::uint32_t warpThreads = 32;
inline constexpr std::uint32_t blockThreads = 256;
/// A thread takes this many neighbours at a time: 16 bytes of BF16.
inline constexpr std::uint32_t chunkElements = 8;
/// About what one block takes on, which makes its closing reduction a small part of its work.
inline constexpr std::uint32_t blockElements = 16384;
/// For an output that is not wanted.
inline constexpr std::uint64_t nowhere = ~std::uint64_t{0};

/// A bin for each octave that the difference of two floats can have, from 2^-149 to 2^128.
inline constexpr int leastErrorExponent = -149;
inline constexpr std::uint32_t errorOctaves = 278;

/// Divides numbers below 2^31 with a multiplication, as a GPU has no instruction that divides integers.
class Divisor {
public:
    constexpr Divisor() = default;
    constexpr explicit Divisor(std::uint32_t value)
        : m_value(value), m_shift(std::bit_width(value - 1)),
          m_multiplier(static_cast<std::uint32_t>((((std::uint64_t{1} << m_shift) - value) << 32) / value) +
                       1)
    {
    }

    constexpr std::uint32_t value() const { return m_value; }
    constexpr std::uint32_t quotient(std::uint32_t dividend) const
    {
        return (static_cast<std::uint32_t>((std::uint64_t{dividend} * m_multiplier) >> 32) + dividend) >>
               m_shift;
    }

private:
    std::uint32_t m_value = 1;
    std::uint32_t m_shift = 0;
    std::uint32_t m_multiplier = 1;
};

/// The values of a panel. Each block answers with a ValueStats.
struct SummarizeJob {
    std::uint32_t firstBlock = 0;
    std::uint32_t elements = 0;
    DType dtype = DType::F32;
    std::uint64_t values = 0;
    std::uint64_t blockStats = 0;
};

/// One block's share of an ErrorStats.
struct BlockErrors {
    double signal = 0;
    double noise = 0;
    double product = 0;
    double decodedEnergy = 0;
    double maxAbsError = 0;
    double weightedNoise = 0;
    std::uint32_t count = 0;
    std::uint32_t flushed = 0;
    std::uint32_t nonfiniteDecoded = 0;
};

/// A panel under one recipe. A team of threads takes a tile from its range to its errors.
struct TileJob {
    std::uint32_t firstBlock = 0;
    DType dtype = DType::F32;
    std::uint64_t values = 0;
    std::uint32_t rows = 0;
    std::uint32_t cols = 0;
    std::uint64_t rowWeights = nowhere;
    std::uint64_t colWeights = nowhere;
    Divisor weightCols; ///< The panel's own columns, which `cols` is not where the range is outer.

    Recipe recipe;
    Range outer;
    bool rangeIsOuter = false; ///< Every tile is scaled by `outer`.
    std::uint32_t tileRows = 0;
    std::uint32_t tileCols = 0;
    std::uint32_t tiles = 0;
    Divisor tilesAcross;
    Divisor chunksAcross; ///< Of a whole tile.

    std::uint32_t teamThreads = 0; ///< A power of two up to a warp, or the whole block.
    std::uint32_t tilesPerBlock = 0;

    // For searching.
    std::uint64_t candidates = nowhere;
    std::uint64_t chosenRanges = nowhere; ///< A Range for each tile, which the other kernels then scale by.

    // For measuring.
    std::uint64_t blockErrors = nowhere; ///< A BlockErrors for each block.
    std::uint64_t octaves = nowhere;     ///< `errorOctaves` 32-bit counts, which start at 0.

    // For quantizing.
    std::uint64_t scales = nowhere;
    std::uint64_t codes = nowhere;
    std::uint64_t tileErrors = nowhere;
};

/// As DequantizeTask.
struct DequantizeJob {
    std::uint32_t firstBlock = 0;
    std::uint32_t elements = 0;
    FloatSpec spec;
    DType outType = DType::BF16;
    Divisor cols;
    Divisor tileRows;
    Divisor tileCols;
    std::uint32_t skippedRows = 0;
    std::uint32_t skippedCols = 0;
    std::uint32_t tilesAcross = 0;
    std::uint64_t codes = 0;
    std::uint64_t scales = 0;
    std::uint64_t out = 0;
};

/// In the order in which a batch launches them.
enum class Kernel : std::uint8_t { Summarize, Search, Measure, Quantize, Dequantize };

/// A launch of `blocks` blocks of `blockThreads`. Its jobs are sorted by their first blocks.
struct Launch {
    std::byte* arena = nullptr;
    std::uint64_t jobs = 0;
    std::uint32_t jobCount = 0;
    std::uint32_t blocks = 0;
};

} // namespace quantloupe::gpu
