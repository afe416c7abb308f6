#include "ui/models/map_scene.h"

#include "core/results/colour_map.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr std::int64_t leastWindowSide = 4;

/// The start and length of one side of scaledWindow().
std::pair<std::int64_t, std::int64_t> scaledSide(std::int64_t start, std::int64_t length, std::int64_t limit,
                                                 double factor, double anchor)
{
    const double exact = static_cast<double>(length) * factor;
    const auto rounded = static_cast<std::int64_t>(factor < 1 ? std::floor(exact) : std::ceil(exact));
    // Rounding would leave a zoom in and out again a few elements short of the whole.
    const bool whole = factor > 1 && rounded >= limit - (limit / 32);
    const std::int64_t scaled = whole ? limit : std::min(std::max(rounded, leastWindowSide), limit);
    const auto under = [anchor](std::int64_t of) {
        return std::min(static_cast<std::int64_t>(anchor * static_cast<double>(of)), of - 1);
    };
    return {start + under(length) - under(scaled), scaled};
}

} // namespace

std::optional<Quantity> quantityOf(MapKind kind)
{
    switch (kind) {
    case MapKind::Original:
        return Quantity::Original;
    case MapKind::Decoded:
        return Quantity::Decoded;
    case MapKind::Error:
        return Quantity::Error;
    default:
        return std::nullopt;
    }
}

const Element* ElementBlock::find(std::int64_t row, std::int64_t col) const
{
    if (!covers(rect, {rect.matrix, row, col, 1, 1}))
        return nullptr;
    return &elements[((row - rect.row) * rect.cols) + col - rect.col];
}

bool MapScene::needsCloseUp() const
{
    return !mapsOnly && zoomed() && (!overview || overview->pool().area() > 1);
}

const TileMap* MapScene::mapOf(const Rect& region) const
{
    return closeUp && covers(closeUp->elements(), region) ? closeUp.get() : overview.get();
}

std::optional<ColourRange> MapScene::fittedColours() const
{
    if (quantityOf(kind)) {
        const TileMap* map = closeUp ? closeUp.get() : overview.get();
        if (map == nullptr)
            return std::nullopt;
        const MapCell seen = closeUp || !zoomed() ? map->overall() : map->worstOf(window);
        const double size = seen.hasValue() ? std::abs(seen.worst(map->rule())) : 0;
        return size > 0 ? ColourRange{-size, size} : ColourRange{-1, 1};
    }
    const TileMap* map = overview ? overview.get() : closeUp.get();
    if (map == nullptr)
        return std::nullopt;
    const MapCell& all = map->overall();
    if (kind == MapKind::Sqnr) {
        const auto [low, high] = all.hasValue() ? decibelSpan(all.least, all.most) : ColourSpan{0, 50};
        return ColourRange{low, high};
    }
    const std::optional<float> least = map->leastPositive();
    const auto [low, high] = least ? scaleSpan(*least, all.most) : scaleSpan(1, 1);
    return ColourRange{low, high};
}

bool covers(const Rect& outer, const Rect& inner)
{
    return inner.intersected(outer) == inner;
}

Rect fittedWindow(const Rect& window, Extent matrix)
{
    const Extent size =
        Extent{std::max(window.rows, leastWindowSide), std::max(window.cols, leastWindowSide)}.clippedTo(
            matrix);
    return {window.matrix, std::clamp<std::int64_t>(window.row, 0, matrix.rows - size.rows),
            std::clamp<std::int64_t>(window.col, 0, matrix.cols - size.cols), size.rows, size.cols};
}

Rect scaledWindow(const Rect& window, Extent matrix, double factor, double down, double across)
{
    const auto [row, rows] = scaledSide(window.row, window.rows, matrix.rows, factor, down);
    const auto [col, cols] = scaledSide(window.col, window.cols, matrix.cols, factor, across);
    return fittedWindow({window.matrix, row, col, rows, cols}, matrix);
}

} // namespace quantloupe
