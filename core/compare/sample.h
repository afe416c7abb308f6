#pragma once

// A part of a pair in memory, held against the copy's scheme simulated on the original.

#include "core/compare/pair_measure.h"

namespace quantloupe {

/// For each cell of a rectangle, row-major.
struct Expectation {
    /// The simulation's noise, or the formula's where the simulation was luckier than a writer need be.
    std::vector<double> reference;
    double simulatedNoise = 0; ///< In all cells together.
};

/// Weights with a lower cosine to the original are unrelated to it. Two-bit codes keep 0.8.
inline constexpr double unrelatedCosine = 0.5;

/// Cells that lose much because an imatrix chose their scales.
struct MovedCells {
    std::int64_t count = 0;
    double noise = 0;

    void merge(const MovedCells& other)
    {
        count += other.count;
        noise += other.noise;
    }
};

/// Elements that are not finite on either side are 0 on both.
struct Sample {
    Rect rect;
    Extent cell;
    std::vector<float> original;
    std::vector<float> copy;
    Expectation expected;
    std::vector<TileError> measured;
    std::vector<bool> isSuspect;
    MovedCells moved; ///< These are not suspect.

    std::int64_t cells() const { return rect.extent().inTiles(cell).area(); }
    Rect cellAt(std::int64_t index) const { return rect.piece(cell, index); }

    /// Calls visit(index into `original` and `copy`) for each element of a cell.
    template <typename Visit>
    void forEachIn(std::int64_t index, const Visit& visit) const
    {
        const Rect part = Rect::whole(rect.extent()).piece(cell, index);
        for (std::int64_t row = part.row; row < part.endRow(); ++row) {
            for (std::int64_t col = part.col; col < part.endCol(); ++col)
                visit((row * rect.cols) + col);
        }
    }
};

/// One thread's means of looking closely at a pair.
struct Examiner {
    const MeasuredPair& pair;
    Range range; ///< Of the whole original.
    const PairMeter& meter;
    Worker& worker;
    DecodeContext& context;

    /// `rect` starts at the corner of a cell.
    Sample load(const Rect& rect) const;
    /// What the copy's scheme would lose of `values`.
    Expectation expect(std::span<const float> values, Extent extent) const;
    std::vector<TileError> sumCells(std::span<const float> original, std::span<const float> copy,
                                    Extent extent) const;
};

/// What simulating a panel showed.
struct PanelReview {
    static constexpr std::size_t namedCells = 3;

    double simulatedNoise = 0;
    double referenceNoise = 0;
    std::int64_t suspects = 0;
    std::vector<Rect> firstSuspects;
    Rect worstSuspect;
    double worstExcess = 0; ///< Its noise over its reference.
    MovedCells moved;
};

PanelReview reviewPanel(const Examiner& examiner, const Rect& panel);

} // namespace quantloupe
