#pragma once

#include "core/formats/scheme.h"
#include "core/layouts/tensor.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

struct MatrixImportance;

/// A part of a matrix as a scheme would store it. The spans live as long as the call that gets them.
struct QuantizedPiece {
    Rect rect;                             ///< In the view that has outputs as rows.
    Extent tile;                           ///< Of the matrix's grid of scales: scaleTile().
    std::span<const TileScale> scales;     ///< Row-major over rect.inTiles(tile).
    std::span<const TileError> tileErrors; ///< Likewise, of the part of each tile within `rect`.
    std::span<const float> original;       ///< Row-major over `rect`.
    std::span<const std::uint8_t> codes;   ///< Likewise. decodeValue() gives what they stand for,
    std::span<const float> decoded;        ///< unless these are given, as they are for a block codec.
};

struct WindowRequest {
    Rect window;
    bool wantElements = false;   ///< QuantizedPiece::original and ::codes
    bool wantTileErrors = false; ///< QuantizedPiece::tileErrors
    /// The range of the window's matrix, if known. Schemes that scale by it otherwise read it all first.
    std::optional<Range> matrixRange;
    /// `matrixRange` is what to scale by, even if it is that of a fused set or the winner of a search.
    bool isRangeFinal = false;
    std::shared_ptr<const MatrixImportance>
        importance; ///< Of the window's matrix, for a search. May be null.
};

/// The elements of a matrix that share a scale. Where tiles run on from row to row there is no grid of
/// them, so each element is given as a tile of its own.
Extent scaleTile(const Scheme& scheme, Extent matrix);

/// Quantizes the tiles that a window touches, and reads little else. Pieces do not overlap, cover the
/// window and may reach beyond it. `onPiece` runs on several threads at once, in no fixed order.
void quantizeWindow(const Tensor& tensor, const Scheme& scheme, const WindowRequest& request,
                    const Execution& execution, const std::function<void(const QuantizedPiece&)>& onPiece);

} // namespace quantloupe
