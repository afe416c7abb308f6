// Walks a panel in patches of tiles, and finds their ranges and scales.

/// Enough tiles to fill vectors when working out scales, and few enough to stay in the first-level cache.
constexpr std::int64_t patchTiles = 64;
constexpr std::int64_t patchElements = 8192;

struct Patch {
    Extent tile;
    Rect tiles;    ///< In the panel's grid of tiles.
    Rect elements; ///< In the panel.
    std::array<TileScale, patchTiles> scales;
};

/// Calls visit(index in the panel, length, index of the tile in the patch) for each row of each tile,
/// in the order of memory.
template <typename Visit>
HWY_INLINE void forEachRun(const Patch& patch, std::int64_t panelCols, const Visit& visit)
{
    const Extent tile = patch.tile;
    const Rect elements = patch.elements;
    const std::int64_t across = patch.tiles.cols;
    std::int64_t firstTile = 0;
    for (std::int64_t top = elements.row; top < elements.endRow(); top += tile.rows, firstTile += across) {
        for (std::int64_t row = top; row < std::min(top + tile.rows, elements.endRow()); ++row) {
            const std::int64_t end = (row * panelCols) + elements.endCol();
            std::int64_t index = firstTile;
            for (std::int64_t at = end - elements.cols; at < end; at += tile.cols)
                visit(at, std::min(tile.cols, end - at), index++);
        }
    }
}

/// A vector of candidates for each tile's low and high; after collapse(), a float for each tile.
struct PatchRanges {
    HWY_ALIGN std::array<float, (patchTiles + 1) * lanes> lows;
    HWY_ALIGN std::array<float, (patchTiles + 1) * lanes> highs;

    /// Halves the arrays until each tile has one entry. That takes three operations for a tile, where
    /// reducing each vector alone would take two for each halving.
    HWY_INLINE void collapse(std::int64_t tiles)
    {
        for (std::int64_t count = tiles * lanes; count > tiles; count /= 2) {
            for (std::int64_t i = 0; i < count; i += 2 * lanes) {
                const Floats low0 = hn::Load(df, &lows[i]);
                const Floats low1 = hn::Load(df, &lows[i + lanes]);
                const Floats high0 = hn::Load(df, &highs[i]);
                const Floats high1 = hn::Load(df, &highs[i + lanes]);
                hn::Store(hn::Min(hn::ConcatEven(df, low1, low0), hn::ConcatOdd(df, low1, low0)), df,
                          &lows[i / 2]);
                hn::Store(hn::Max(hn::ConcatEven(df, high1, high0), hn::ConcatOdd(df, high1, high0)), df,
                          &highs[i / 2]);
            }
        }
    }
};

template <DType Type>
HWY_NOINLINE void findRanges(const Panel& panel, const Patch& patch, PatchRanges& ranges)
{
    // One vector more, which collapse() reads when the count is odd.
    const std::int64_t tiles = patch.tiles.area();
    std::fill_n(ranges.lows.begin(), (tiles + 1) * lanes, 0.0F);
    std::fill_n(ranges.highs.begin(), (tiles + 1) * lanes, 0.0F);

    const std::byte* data = panel.data;
    forEachRun(patch, panel.extent.cols,
               [&](std::int64_t at, std::int64_t length, std::int64_t tile) HWY_ATTR {
                   Floats low = hn::Load(df, &ranges.lows[tile * lanes]);
                   Floats high = hn::Load(df, &ranges.highs[tile * lanes]);
                   const std::int64_t end = at + length;
                   for (; at + (2 * lanes) <= end; at += 2 * lanes) {
                       const Floats first = loadValues<Type>(data, at);
                       const Floats second = loadValues<Type>(data, at + lanes);
                       low = hn::Min(low, hn::Min(first, second));
                       high = hn::Max(high, hn::Max(first, second));
                   }
                   for (; at < end; at += lanes) {
                       Floats values = loadValues<Type>(data, at);
                       if (end - at < lanes)
                           values = hn::IfThenElseZero(hn::FirstN(df, end - at), values);
                       low = hn::Min(low, values);
                       high = hn::Max(high, values);
                   }
                   hn::Store(low, df, &ranges.lows[tile * lanes]);
                   hn::Store(high, df, &ranges.highs[tile * lanes]);
               });
    ranges.collapse(tiles);
}

/// See favouring(). Q4_0's tiles are one row high.
template <DType Type>
HWY_NOINLINE void breakTies(const Panel& panel, const Patch& patch, PatchRanges& ranges)
{
    forEachRun(patch, panel.extent.cols, [&](std::int64_t at, std::int64_t, std::int64_t tile) HWY_ATTR {
        if (!isTied({ranges.lows[tile], ranges.highs[tile]}))
            return;
        for (;; at += lanes) {
            const Floats values = loadValues<Type>(panel.data, at);
            const std::intptr_t lane =
                hn::FindFirstTrue(df, hn::Eq(hn::Abs(values), splat(ranges.highs[tile])));
            if (lane >= 0) {
                const Range range = favouring(hn::ExtractLane(values, lane));
                ranges.lows[tile] = range.low;
                ranges.highs[tile] = range.high;
                return;
            }
        }
    });
}

/// Replaces each range with its best candidate.
HWY_NOINLINE void searchRanges(const Panel& panel, const Recipe& recipe, const Patch& patch,
                               PatchRanges& ranges)
{
    const Candidates& candidates = candidatesOf(recipe);
    for (std::int64_t tile = 0; tile < patch.tiles.area(); ++tile) {
        const Range range{ranges.lows[tile], ranges.highs[tile]};
        const CandidateCosts costs =
            costCandidates(panel, recipe, patch.elements.piece(patch.tile, tile), range);
        const Range best = candidates.applied(cheapestCandidate(costs.data()), range);
        ranges.lows[tile] = best.low;
        ranges.highs[tile] = best.high;
    }
}

/// With the rule a constant, the compiler vectorises tileScale() itself.
template <ScaleRule Rule>
HWY_FLATTEN HWY_NOINLINE void scalesByRule(Recipe recipe, const PatchRanges& ranges, Range outer,
                                           Patch& patch)
{
    recipe.rule = Rule;
    const std::int64_t tiles = patch.tiles.area();
    for (std::int64_t tile = 0; tile < tiles; ++tile)
        patch.scales[tile] = tileScale(recipe, {ranges.lows[tile], ranges.highs[tile]}, outer);
}

template <std::size_t... Rules>
constexpr auto scalesByRuleTable(std::index_sequence<Rules...>)
{
    return std::array{scalesByRule<static_cast<ScaleRule>(Rules)>...};
}

template <DType Type>
void findScales(const Panel& panel, const Tiling& tiling, Patch& patch)
{
    const Recipe& recipe = tiling.recipe;
    if (tiling.tileIsOuter || recipe.rule == ScaleRule::Unscaled) {
        patch.scales.fill(tileScale(recipe, panel.outer, panel.outer));
        return;
    }
    PatchRanges ranges; // NOLINT(*-member-init): findRanges() fills what it uses.
    findRanges<Type>(panel, patch, ranges);
    if (recipe.rule == ScaleRule::GgmlQ4)
        breakTies<Type>(panel, patch, ranges);
    if (recipe.searches)
        searchRanges(panel, recipe, patch, ranges);
    constexpr auto byRule = scalesByRuleTable(std::make_index_sequence<scaleRuleCount>());
    byRule[static_cast<std::size_t>(recipe.rule)](recipe, ranges, panel.outer, patch);
}

/// Calls visit(patch), with its scales found, for patches that cover the panel.
template <DType Type, typename Visit>
HWY_INLINE void forEachPatch(const Panel& panel, const Tiling& tiling, const Visit& visit)
{
    Patch patch{.tile = tiling.tile.clippedTo(panel.extent)};
    const Extent grid = panel.extent.inTiles(patch.tile);
    const std::int64_t bands =
        std::min(patchTiles / grid.cols, patchElements / (patch.tile.rows * panel.extent.cols));
    const Extent step{std::max<std::int64_t>(bands, 1), patchTiles};
    const std::int64_t patches = grid.inTiles(step).area();
    for (std::int64_t index = 0; index < patches; ++index) {
        patch.tiles = Rect::whole(grid).piece(step, index);
        patch.elements = patch.tiles.inElements(patch.tile).intersected(Rect::whole(panel.extent));
        findScales<Type>(panel, tiling, patch);
        visit(patch);
    }
}
