#pragma once

#include "core/layouts/tensor.h"

#include <limits>

namespace quantloupe {

/// An element or a tile at fault, in stored orientation.
struct Spot {
    Rect place;
    /// Of a tile: where it is in its matrix's grid.
    std::int64_t gridRow = 0;
    std::int64_t gridCol = 0;
    float value = 0;
    std::string_view part = "scale"; ///< What holds `value`: "bias", "weight_scale_2".
};

/// Counts all spots of a kind, and keeps the first few.
struct Spots {
    static constexpr std::size_t kept = 4;

    std::int64_t count = 0;
    std::vector<Spot> first;
    std::vector<std::int64_t> matrices; ///< Those that have any, rising.

    void add(const Spot& spot);
    void merge(const Spots& later);
};

/// Of the tiles whose scales are finite, and which are not known to be zero.
struct ScaleCensus {
    std::int64_t tiles = 0;
    std::int64_t absurd = 0; ///< With a scale of absurdScale() or more.
    float least = std::numeric_limits<float>::infinity();
    float most = 0;
    /// These two are counted for codes of one byte only.
    std::int64_t powersOfTwo = 0;
    std::int64_t atTopCode = 0;

    void merge(const ScaleCensus& other);
};

/// The least scale that no real weight needs, for codes whose largest magnitude is `topCode`.
float absurdScale(float topCode);
/// The largest finite magnitude among them.
float topCodeOf(std::span<const float> codeValues);

/// What reading a tensor, or a piece of one, has shown. Its size does not grow with the tensor's.
struct TensorScan {
    struct Unread {
        Rect first;
        std::int64_t elements = 0;
        std::string cause;
    };
    /// What is known so far of a tile that is larger than a piece.
    struct OpenTile {
        std::uint8_t peakRank = 0;
        float scale = 0;
    };

    const Tensor* tensor = nullptr;
    std::optional<Unread> unread;

    Spots nonfiniteElements; ///< Values or codes.
    std::int64_t infiniteElements = 0;
    Spots nonfiniteTiles; ///< Those that hold such codes.
    Spots nonfiniteScales;
    Spots zeroScales;     ///< Over codes that are not zero.
    Spots negativeScales; ///< Over such FP8 codes.
    Spots absurdRuns;     ///< Of unquantized weights. Each has the largest magnitude in it.
    ScaleCensus scales;
    std::vector<std::int64_t> zeroMatrices; ///< Their values are all 0, or their packed codes are.
    bool hasBlankCodes = false;             ///< Packed codes that are all 0 decode to something else.

    /// Of unquantized floats: the largest magnitude, and whether E4M3 lacks any of them.
    float largest = 0;
    bool leavesE4m3Grid = false;

    /// Of the matrix and the tile that are being read.
    bool hasValue = false;
    std::optional<OpenTile> openTile;

    void merge(const TensorScan& later);
    void endMatrix(std::int64_t matrix);
};

} // namespace quantloupe
