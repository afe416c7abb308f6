#pragma once

// From a row's integer codes to its weights. Every instruction set gives the same bits.

#include <cstdint>
#include <span>

namespace quantloupe {

/// A row whose groups are runs of `run` codes. The first run lacks its first `skipped`.
struct CodeRuns {
    const std::uint8_t* codes = nullptr;
    std::int64_t count = 0;
    std::int64_t run = 1;
    std::int64_t skipped = 0;
    float firstValue = 0; ///< Of code 0. Each further code is worth 1 more.
    const float* scales = nullptr;
    const float* zeros = nullptr;  ///< May be null.
    const float* biases = nullptr; ///< May be null.
};

/// out[i] = (value of the code - zero) * scale + bias
void decodeCodeRuns(const CodeRuns& row, float* out);

/// A row whose groups are scattered, as with GPTQ's act-order.
struct ScatteredCodes {
    static constexpr std::int64_t largestTable = std::int64_t{1} << 16;

    const std::uint8_t* codes = nullptr;
    std::span<const std::uint16_t> tableStarts; ///< For each code, its group times the number of `values`.
    std::span<const float> values;              ///< What each code stands for.
    const float* scales = nullptr;
    const float* zeros = nullptr;
};

/// out[i] = (value of the code - zero) * scale. It first works out every weight that a group can hold, into
/// `table`, so that a column costs one lookup and not two.
void decodeScatteredCodes(const ScatteredCodes& row, std::span<float> table, float* out);

} // namespace quantloupe
