#pragma once

// Sums that merge: a panel's into a tensor's, and tensors' into a total.

#include "core/formats/recipe.h"

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace quantloupe {

/// With amax between these and the largest error 0 or above the last, F32 is exact enough for partial sums:
/// no square or scale overflows, the squares that matter do not vanish, and y - x keeps its octave.
inline constexpr float leastSafeAmax = 0x1p-40F;
inline constexpr float mostSafeAmax = 0x1p18F;
inline constexpr float leastSafeError = 0x1p-50F;

struct ValueStats {
    std::uint64_t finite = 0;
    std::uint64_t nonfinite = 0;
    float min = std::numeric_limits<float>::infinity();
    float max = -std::numeric_limits<float>::infinity();
    double sumSquares = 0;

    void add(float value);
    void merge(const ValueStats& other);

    Range range() const { return {lesser(min, 0), greater(max, 0)}; }
    std::optional<double> rms() const;
    /// The largest magnitude over the RMS. Nothing if all are zero.
    std::optional<double> peakRatio() const;
};

/// Bins are [edges[i], edges[i + 1]).
struct Histogram {
    std::vector<double> edges;
    std::vector<std::uint64_t> counts;
};

/// How many errors fall in each of the octaves from the largest error down. Smaller ones are not counted.
/// The window only ever moves up, so the counts do not depend on how the errors were grouped.
struct OctaveCounts {
    static constexpr int octaves = 24;
    static constexpr int empty = -1000;

    int top = empty;                             ///< floor(log2(largest error))
    std::array<std::uint64_t, octaves> counts{}; ///< counts[i] is of [2^(top - i), 2^(top - i + 1)).

    /// Counts errors in [2^exponent, 2^(exponent + 1)).
    void add(int exponent, std::uint64_t count);
    void merge(const OctaveCounts& other);

    friend bool operator==(const OctaveCounts&, const OctaveCounts&) = default;
};

/// Of originals x and their decoded values y, over the elements where both are finite.
struct ErrorStats {
    std::uint64_t count = 0;
    std::uint64_t flushed = 0;          ///< x is not 0, and y is.
    std::uint64_t nonfiniteDecoded = 0; ///< x is finite, and y is not.
    double signal = 0;                  ///< Σ x²
    double noise = 0;                   ///< Σ (y - x)²
    double product = 0;                 ///< Σ x y
    double decodedEnergy = 0;           ///< Σ y²
    double maxAbsError = 0;
    OctaveCounts octaves;
    std::optional<double> weightedNoise; ///< Σ w (y - x)², where an importance file gives w.

    void add(float original, float decoded);
    void merge(const ErrorStats& other);

    /// Each is nothing where it is undefined or infinite.
    std::optional<double> mse() const;
    std::optional<double> sqnrDb() const;
    std::optional<double> cosine() const;

    /// Of |error|, a bin to an octave. The first bin starts at 0 and gathers all the smallest errors.
    Histogram histogram() const;
};

/// The sums of one tile, for maps.
struct TileError {
    double signal = 0;
    double noise = 0;
};

/// 10 log10(signal / noise), or nothing if either is 0.
std::optional<double> decibels(double signal, double noise);

} // namespace quantloupe
