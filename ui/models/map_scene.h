#pragma once

// What the heatmap shows at one moment, and the arithmetic of moving about in it.

#include "core/maps/maps.h"

namespace quantloupe {

enum class MapKind : std::uint8_t { Scales, Sqnr, Original, Decoded, Error };
inline constexpr std::size_t mapKindCount = 5;

/// Nothing for the kinds that have a number for each tile.
std::optional<Quantity> quantityOf(MapKind kind);

struct ColourRange {
    double low = 0;
    double high = 1;

    friend bool operator==(const ColourRange&, const ColourRange&) = default;
};

/// Every element of a small window.
struct ElementBlock {
    Rect rect;
    std::vector<Element> elements;

    /// Null outside `rect`.
    const Element* find(std::int64_t row, std::int64_t col) const;
};

/// Any pointer is null while its content is being computed, or is not needed.
struct MapScene {
    MapKind kind = MapKind::Scales;
    bool stored = false;   ///< What is decoded comes from the file, and not from a scheme.
    bool compared = false; ///< The originals come from another checkpoint.
    bool hasCodes = true;
    /// No element can be read. There is at most the overview, whose tiles are the cells that were saved.
    bool mapsOnly = false;
    Extent matrix;
    Extent tile{1, 1};
    Rect window;
    std::shared_ptr<const TileMap> overview; ///< Of the whole matrix.
    /// Finer, and of this window or the last one. Not needed where the overview shows every tile.
    std::shared_ptr<const TileMap> closeUp;
    std::shared_ptr<const ElementBlock> block;
    std::shared_ptr<const Matches> matches;
    ColourRange colours;
    std::optional<Element> selected;

    bool hasOriginal() const { return !stored || compared; }
    /// What is written in an element's cell. Stored scales go with the copy's values, and a scheme's with
    /// the originals that it would quantize.
    Quantity writtenQuantity() const
    {
        return quantityOf(kind).value_or(stored ? Quantity::Decoded : Quantity::Original);
    }
    bool zoomed() const { return window.extent() != matrix; }
    /// Whether the overview is too coarse for this window.
    bool needsCloseUp() const;
    /// The finest map that holds all of `region`, or null.
    const TileMap* mapOf(const Rect& region) const;
    /// The colours that suit what is visible, if anything is.
    std::optional<ColourRange> fittedColours() const;
};

bool covers(const Rect& outer, const Rect& inner);
/// Moved, and then cut, to lie within the matrix. It keeps a few elements along each side.
Rect fittedWindow(const Rect& window, Extent matrix);
/// `factor` times as large, keeping the place at these shares of its height and width where it is.
Rect scaledWindow(const Rect& window, Extent matrix, double factor, double down, double across);

} // namespace quantloupe
