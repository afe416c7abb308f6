#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace quantloupe {

using Shape = std::vector<std::int64_t>;

/// No tensor has more elements, so sums and products of its sizes stay far inside 64 bits.
inline constexpr std::int64_t maxElements = std::int64_t{1} << 48;
inline constexpr std::size_t maxRank = 32;

/// For a shape read from a file: nothing if a dimension is negative or the size is past `maxElements`.
std::optional<std::int64_t> checkedElementCount(const Shape& shape);
std::int64_t elementCount(const Shape& shape);
/// "[576, 1536]"
std::string shapeText(const Shape& shape);

constexpr std::int64_t ceilDiv(std::int64_t value, std::int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

constexpr std::int64_t roundUp(std::int64_t value, std::int64_t multiple)
{
    return ceilDiv(value, multiple) * multiple;
}

/// The size of a matrix, panel or tile.
struct Extent {
    std::int64_t rows = 0;
    std::int64_t cols = 0;

    constexpr std::int64_t area() const { return rows * cols; }
    constexpr Extent transposed() const { return {cols, rows}; }
    constexpr Extent clippedTo(Extent other) const
    {
        return {std::min(rows, other.rows), std::min(cols, other.cols)};
    }
    /// How many tiles cover this, counting the smaller ones at the edges.
    constexpr Extent inTiles(Extent tile) const
    {
        return {ceilDiv(rows, tile.rows), ceilDiv(cols, tile.cols)};
    }

    friend bool operator==(const Extent&, const Extent&) = default;
};

/// A rectangle in one matrix of a tensor. Only stacks of experts have more than matrix 0.
struct Rect {
    std::int64_t matrix = 0;
    std::int64_t row = 0;
    std::int64_t col = 0;
    std::int64_t rows = 0;
    std::int64_t cols = 0;

    static constexpr Rect whole(Extent extent, std::int64_t matrix = 0)
    {
        return {matrix, 0, 0, extent.rows, extent.cols};
    }

    constexpr Extent extent() const { return {rows, cols}; }
    constexpr std::int64_t area() const { return rows * cols; }
    constexpr std::int64_t endRow() const { return row + rows; }
    constexpr std::int64_t endCol() const { return col + cols; }
    constexpr Rect transposed() const { return {matrix, col, row, cols, rows}; }

    constexpr Rect intersected(const Rect& other) const
    {
        const std::int64_t top = std::max(row, other.row);
        const std::int64_t left = std::max(col, other.col);
        return {matrix, top, left, std::max<std::int64_t>(0, std::min(endRow(), other.endRow()) - top),
                std::max<std::int64_t>(0, std::min(endCol(), other.endCol()) - left)};
    }

    /// The tiles that this touches, as a rectangle in the grid of tiles.
    constexpr Rect inTiles(Extent tile) const
    {
        const std::int64_t top = row / tile.rows;
        const std::int64_t left = col / tile.cols;
        return {matrix, top, left, ceilDiv(endRow(), tile.rows) - top, ceilDiv(endCol(), tile.cols) - left};
    }

    /// The inverse of inTiles(), before clipping to the matrix.
    constexpr Rect inElements(Extent tile) const
    {
        return {matrix, row * tile.rows, col * tile.cols, rows * tile.rows, cols * tile.cols};
    }

    /// Piece `index`, in row-major order, when this is cut into pieces of size `step`.
    constexpr Rect piece(Extent step, std::int64_t index) const
    {
        const std::int64_t across = ceilDiv(cols, step.cols);
        return intersected({matrix, row + (index / across * step.rows), col + (index % across * step.cols),
                            step.rows, step.cols});
    }

    friend bool operator==(const Rect&, const Rect&) = default;
};

} // namespace quantloupe
