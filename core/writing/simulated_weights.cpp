#include "core/writing/simulated_weights.h"

#include "core/maps/quantize_window.h"

namespace quantloupe {
namespace {

/// Puts the values of the part of `piece` that lies in `rect` into `out`, which is dense over `rect`.
void decodePiece(const QuantizedPiece& piece, std::span<const float> codeValues, const Rect& rect, float* out)
{
    const Rect part = piece.rect.intersected(rect);
    const Rect tiles = piece.rect.inTiles(piece.tile);
    for (std::int64_t row = part.row; row < part.endRow(); ++row) {
        const TileScale* scales = &piece.scales[((row / piece.tile.rows) - tiles.row) * tiles.cols];
        const std::int64_t from = ((row - piece.rect.row) * piece.rect.cols) - piece.rect.col;
        const std::int64_t to = ((row - rect.row) * rect.cols) - rect.col;
        for (std::int64_t col = part.col; col < part.endCol();) {
            const std::int64_t tile = col / piece.tile.cols;
            const TileScale scale = scales[tile - tiles.col];
            for (const std::int64_t end = std::min((tile + 1) * piece.tile.cols, part.endCol()); col < end;
                 ++col) {
                const float original = piece.original[from + col];
                const float rounded = !piece.decoded.empty()
                                          ? piece.decoded[from + col]
                                          : (codeValues[piece.codes[from + col]] - scale.zero) * scale.scale;
                out[to + col] = isFinite(original) ? rounded : original;
            }
        }
    }
}

} // namespace

SimulatedWeights::SimulatedWeights(std::span<const Assignment> assignments,
                                   std::shared_ptr<const Importance> importance)
    : m_importance(std::move(importance))
{
    for (const Assignment& assignment : assignments) {
        if (!assignment.scheme)
            continue;
        FusedSet& set = m_sets.try_emplace(assignment.fusedSet, FusedSet{*assignment.scheme}).first->second;
        set.members.push_back(assignment.tensor);
        m_setOfTensor[assignment.tensor] = &set;
    }
}

const Scheme* SimulatedWeights::schemeOf(const Tensor& tensor) const
{
    const auto entry = m_setOfTensor.find(&tensor);
    return entry == m_setOfTensor.end() ? nullptr : &entry->second->scheme;
}

void SimulatedWeights::read(const Tensor& tensor, const Rect& rect, float* out, const Execution& execution)
{
    FusedSet& set = *m_setOfTensor.at(&tensor);
    if (!set.ranges) {
        const WeightSet whole{.scheme = &set.scheme, .members = set.members, .isReadInPieces = true};
        Scheduler scheduler(execution, 0);
        set.ranges = findSharedRanges(std::array{&whole}, m_importance.get(), scheduler).front();
    }
    const bool isWeighted = m_importance && set.scheme.usesImportance();
    const WindowRequest request{
        .window = rect,
        .wantElements = true,
        .matrixRange = set.ranges->empty() ? std::nullopt : std::optional((*set.ranges)[rect.matrix]),
        .isRangeFinal = !set.ranges->empty(),
        .importance = isWeighted ? m_importance->of(tensor.info(), rect.matrix) : nullptr};

    // A negative integer's code may fill its whole byte.
    const Recipe recipe = fittedToRows(set.scheme, tensor.info().viewExtent().cols).recipe;
    std::vector<float> codeValues(recipe.coding == Coding::Integer ? 256 : 1 << std::min(recipe.bits, 8));
    for (std::size_t code = 0; code < codeValues.size(); ++code)
        codeValues[code] = codeValue(recipe, static_cast<std::uint8_t>(code));
    quantizeWindow(tensor, set.scheme, request, execution,
                   [&](const QuantizedPiece& piece) { decodePiece(piece, codeValues, rect, out); });
}

} // namespace quantloupe
