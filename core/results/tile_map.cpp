#include "core/results/tile_map.h"

#include "core/base/assertion.h"

#include <cmath>

namespace quantloupe {
namespace {

/// floor(length * index / parts), without the overflow of the product.
std::int64_t shareOfLength(std::int64_t length, std::int64_t index, std::int64_t parts)
{
    return (length / parts * index) + (length % parts * index / parts);
}

/// The start and length of share `index`, rounded outwards.
std::pair<std::int64_t, std::int64_t> pixelSpan(std::int64_t length, std::int64_t index, std::int64_t parts)
{
    const std::int64_t begin = shareOfLength(length, index, parts);
    const std::int64_t end = length - shareOfLength(length, parts - index - 1, parts);
    return {begin, end - begin};
}

/// Checks the arguments of TileMap's constructor, before its members divide by them.
Extent checkedMatrix(Extent matrix, Extent tile, const Rect& window, Extent maxCells)
{
    QUANTLOUPE_ASSERT(matrix.rows > 0 && matrix.cols > 0);
    QUANTLOUPE_ASSERT(tile.rows > 0 && tile.cols > 0);
    QUANTLOUPE_ASSERT(window.rows > 0 && window.cols > 0);
    QUANTLOUPE_ASSERT(maxCells.rows > 0 && maxCells.cols > 0);
    return matrix;
}

} // namespace

void MapCell::merge(const MapCell& other)
{
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    nonfinite = nonfinite || other.nonfinite;
}

TileMap::TileMap(Extent matrix, Extent tile, const Rect& window, Extent maxCells, Worst rule)
    : m_matrix(checkedMatrix(matrix, tile, window, maxCells)), m_tile(tile.clippedTo(matrix)),
      m_tiles(window.inTiles(m_tile)), m_pool(m_tiles.extent().inTiles(maxCells)),
      m_cells(m_tiles.extent().inTiles(m_pool)), m_grid(m_cells.area()), m_rule(rule)
{
}

void TileMap::addRun(std::int64_t tileRow, std::int64_t firstCol, std::span<const float> values)
{
    if (tileRow < m_tiles.row || tileRow >= m_tiles.endRow())
        return;
    const std::int64_t end = std::min(firstCol + std::ssize(values), m_tiles.endCol());
    std::int64_t col = std::max(firstCol, m_tiles.col);
    const std::int64_t rowStart = (tileRow - m_tiles.row) / m_pool.rows * m_cells.cols;
    for (std::int64_t cell = (col - m_tiles.col) / m_pool.cols; col < end; ++cell) {
        const std::int64_t next = std::min(m_tiles.col + ((cell + 1) * m_pool.cols), end);
        addToCell(m_grid[rowStart + cell], {tileRow, col}, values.subspan(col - firstCol, next - col));
        col = next;
    }
}

void TileMap::addToCell(MapCell& cell, Place first, std::span<const float> values)
{
    MapCell added;
    float leastPositive = m_leastPositive;
    Place place = first;
    for (const float value : values) {
        if (std::isfinite(value)) {
            added.least = std::min(added.least, value);
            added.most = std::max(added.most, value);
            // The magnitude is tested first, because a branch on the sign cannot be predicted.
            if (std::abs(value) < leastPositive && value > 0)
                leastPositive = value;
            const float badness = m_rule == Worst::Least ? -value : std::abs(value);
            if (badness >= m_peakBadness && (badness > m_peakBadness || place < m_peak)) {
                m_peakBadness = badness;
                m_peak = place;
            }
        } else {
            added.nonfinite = true;
            m_firstNonfinite = std::min(m_firstNonfinite.value_or(place), place);
        }
        ++place.second;
    }
    m_leastPositive = leastPositive;
    cell.merge(added);
    m_overall.merge(added);
}

Rect TileMap::elements() const
{
    return m_tiles.inElements(m_tile).intersected(Rect::whole(m_matrix));
}

std::optional<float> TileMap::leastPositive() const
{
    return std::isfinite(m_leastPositive) ? std::optional(m_leastPositive) : std::nullopt;
}

std::optional<Rect> TileMap::peak() const
{
    if (!m_overall.hasValue())
        return std::nullopt;
    return elementsAt(m_peak);
}

std::optional<Rect> TileMap::worstTile() const
{
    return m_firstNonfinite ? elementsAt(*m_firstNonfinite) : peak();
}

Rect TileMap::elementsAt(Place tile) const
{
    return Rect{m_tiles.matrix, tile.first, tile.second, 1, 1}.inElements(m_tile).intersected(elements());
}

Rect TileMap::cellsOf(const Rect& part) const
{
    Rect touched = part.inTiles(m_tile);
    touched.row -= m_tiles.row;
    touched.col -= m_tiles.col;
    return touched.inTiles(m_pool);
}

MapCell TileMap::mergeCells(const Rect& cells) const
{
    MapCell merged;
    for (std::int64_t row = cells.row; row < cells.endRow(); ++row)
        for (std::int64_t col = cells.col; col < cells.endCol(); ++col)
            merged.merge(cell(row, col));
    return merged;
}

Rect TileMap::coveringCells(const Rect& part) const
{
    Rect covered = cellsOf(part).inElements(m_pool);
    covered.row += m_tiles.row;
    covered.col += m_tiles.col;
    return covered.inElements(m_tile).intersected(elements());
}

MapCell TileMap::worstOf(const Rect& part) const
{
    const Rect cells = cellsOf(part);
    QUANTLOUPE_ASSERT(cells.intersected(Rect::whole(m_cells)).area() == cells.area());
    return mergeCells(cells);
}

Rect TileMap::underPixel(const Rect& part, Extent pixels, std::int64_t row, std::int64_t col)
{
    const auto [top, rows] = pixelSpan(part.rows, row, pixels.rows);
    const auto [left, cols] = pixelSpan(part.cols, col, pixels.cols);
    return {part.matrix, part.row + top, part.col + left, rows, cols};
}

std::vector<MapCell> TileMap::rasterize(const Rect& part, Extent pixels) const
{
    const Rect all = elements();
    std::vector<Rect> columns(pixels.cols);
    for (std::int64_t col = 0; col < pixels.cols; ++col) {
        if (const Rect under = underPixel(part, pixels, 0, col).intersected(all); under.cols > 0)
            columns[col] = cellsOf(under);
    }

    std::vector<MapCell> raster;
    raster.reserve(pixels.area());
    for (std::int64_t row = 0; row < pixels.rows; ++row) {
        const Rect under = underPixel(part, pixels, row, 0).intersected(all);
        const Rect band = under.rows > 0 ? cellsOf(under) : Rect{};
        for (const Rect& column : columns)
            raster.push_back(mergeCells({0, band.row, column.col, band.rows, column.cols}));
    }
    return raster;
}

} // namespace quantloupe
