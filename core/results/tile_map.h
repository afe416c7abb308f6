#pragma once

// A number for each tile of a matrix, pooled into a bounded grid that loses no extreme.

#include "core/base/shape.h"

#include <limits>
#include <span>

namespace quantloupe {

/// Which number stands for several.
enum class Worst : std::uint8_t { LargestMagnitude, Least };

/// The extremes of the tiles in one cell.
struct MapCell {
    float least = std::numeric_limits<float>::infinity();
    float most = -std::numeric_limits<float>::infinity();
    bool nonfinite = false;

    bool hasValue() const { return least <= most; }
    float worst(Worst rule) const { return rule == Worst::Least || -least > most ? least : most; }
    void merge(const MapCell& other);

    friend bool operator==(const MapCell&, const MapCell&) = default;
};

class TileMap {
public:
    /// Over the tiles that `window` touches, in at most `maxCells` cells. Nothing given may be empty.
    TileMap(Extent matrix, Extent tile, const Rect& window, Extent maxCells,
            Worst rule = Worst::LargestMagnitude);

    /// Of the tile at this place in the matrix's grid of tiles. Tiles outside the map are ignored, and the
    /// order of calls does not matter.
    void add(std::int64_t tileRow, std::int64_t tileCol, float value)
    {
        addRun(tileRow, tileCol, {&value, 1});
    }
    /// The same for neighbours in a row.
    void addRun(std::int64_t tileRow, std::int64_t firstCol, std::span<const float> values);

    Worst rule() const { return m_rule; }
    Extent tile() const { return m_tile; }
    const Rect& tiles() const { return m_tiles; }
    /// The elements of tiles().
    Rect elements() const;
    /// The tiles in one cell.
    Extent pool() const { return m_pool; }
    Extent cells() const { return m_cells; }
    const MapCell& cell(std::int64_t row, std::int64_t col) const
    {
        return m_grid[(row * m_cells.cols) + col];
    }

    /// All cells as one.
    const MapCell& overall() const { return m_overall; }
    /// The least value that a log scale can show, if any is above zero.
    std::optional<float> leastPositive() const;
    /// The elements of the first tile with the worst finite value.
    std::optional<Rect> peak() const;
    /// Those of the first tile that is not finite, else peak().
    std::optional<Rect> worstTile() const;

    /// The whole cells that hold these elements, which lie within elements().
    Rect coveringCells(const Rect& part) const;
    /// Those cells as one.
    MapCell worstOf(const Rect& part) const;

    /// The elements under one pixel, when `part` is drawn over `pixels`. Never empty.
    static Rect underPixel(const Rect& part, Extent pixels, std::int64_t row, std::int64_t col);
    /// worstOf(underPixel()) for every pixel, row-major: no cell is left out, however few the pixels.
    /// `part` may reach beyond elements(), where pixels have no value.
    std::vector<MapCell> rasterize(const Rect& part, Extent pixels) const;

private:
    using Place = std::pair<std::int64_t, std::int64_t>;

    void addToCell(MapCell& cell, Place first, std::span<const float> values);
    Rect elementsAt(Place tile) const;
    Rect cellsOf(const Rect& part) const;
    MapCell mergeCells(const Rect& cells) const;

    Extent m_matrix;
    Extent m_tile;
    Rect m_tiles;
    Extent m_pool;
    Extent m_cells;
    std::vector<MapCell> m_grid;
    MapCell m_overall;
    float m_leastPositive = std::numeric_limits<float>::infinity();
    Worst m_rule;
    float m_peakBadness = -std::numeric_limits<float>::infinity();
    Place m_peak;
    std::optional<Place> m_firstNonfinite;
};

} // namespace quantloupe
