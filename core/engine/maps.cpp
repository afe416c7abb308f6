#include "core/engine/maps.h"

#include "core/base/error.h"
#include "core/engine/quantize_window.h"
#include "core/engine/scheduler.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr std::int64_t mapPieceArea = std::int64_t{1} << 18;

void requireMappable(const TensorInfo& info, const Rect& window)
{
    if (!info.unreadable.empty())
        throw inputError("{} cannot be read: {}.", info.name, info.unreadable);
    if (window.rows <= 0 || window.cols <= 0 || window.matrix < 0 || window.matrix >= info.matrices() ||
        window.intersected(Rect::whole(info.viewExtent())) != window)
        throw usageError("The window to map does not lie within {}.", info.name);
}

/// Cuts `whole` into pieces of bounded size, and visits them on the job's threads.
void forEachMapPiece(const Rect& whole, const Execution& execution,
                     const std::function<void(const Rect&, ThreadState&)>& visit)
{
    const std::int64_t cols = std::min(whole.cols, mapPieceArea);
    const Extent step{mapPieceArea / cols, cols};
    std::vector<std::int64_t> sizes(whole.extent().inTiles(step).area());
    for (std::int64_t index = 0; index < std::ssize(sizes); ++index)
        sizes[index] = whole.piece(step, index).area();
    Scheduler(execution, whole.area())
        .run(sizes, [&](std::size_t begin, std::size_t end, ThreadState& thread) {
            for (std::size_t index = begin; index < end; ++index)
                visit(whole.piece(step, static_cast<std::int64_t>(index)), thread);
        });
}

void flagNonfiniteTiles(const Tensor& tensor, TileMap& map, const Execution& execution)
{
    std::mutex adding;
    forEachMapPiece(map.elements(), execution, [&](const Rect& piece, ThreadState& thread) {
        std::vector<float> values(piece.area());
        readView(tensor, piece, values.data(), thread.decoding);
        const std::scoped_lock lock(adding);
        for (std::int64_t at = 0; at < piece.area(); ++at) {
            if (!std::isfinite(values[at]))
                map.add((piece.row + (at / piece.cols)) / map.tile().rows,
                        (piece.col + (at % piece.cols)) / map.tile().cols, values[at]);
        }
    });
}

} // namespace

TileMap schemeScaleMap(const Tensor& tensor, const Scheme& scheme, const MapRequest& request,
                       const Execution& execution)
{
    requireMappable(tensor.info(), request.window);
    const Extent matrix = tensor.info().viewExtent();
    TileMap map(matrix, scaleTile(scheme, matrix), request.window, request.maxCells);

    std::mutex adding;
    const WindowRequest window{
        .window = map.elements(), .wantTileErrors = true, .matrixRange = request.matrixRange};
    quantizeWindow(tensor, scheme, window, execution, [&](const QuantizedPiece& piece) {
        const Rect tiles = piece.rect.inTiles(piece.tile);
        const std::scoped_lock lock(adding);
        std::size_t at = 0;
        for (std::int64_t row = tiles.row; row < tiles.endRow(); ++row) {
            for (std::int64_t col = tiles.col; col < tiles.endCol(); ++col, ++at) {
                const float scale = piece.scales[at].scale;
                if (piece.tileErrors[at].signal != 0 || !std::isfinite(scale))
                    map.add(row, col, scale);
            }
        }
    });
    if (request.flagNonfiniteValues)
        flagNonfiniteTiles(tensor, map, execution);
    return map;
}

TileMap storedScaleMap(const Tensor& tensor, const MapRequest& request, const Execution& execution)
{
    const TensorInfo& info = tensor.info();
    requireMappable(info, request.window);
    const Planes* planes = tensor.planes();
    if (planes == nullptr)
        throw usageError("{} has no stored scales.", info.name);

    const bool turned = info.inputsFirst;
    TileMap map(info.viewExtent(), turned ? planes->tile().transposed() : planes->tile(), request.window,
                request.maxCells);
    std::mutex adding;
    const Rect stored = turned ? map.tiles().transposed() : map.tiles();
    forEachMapPiece(stored, execution, [&](const Rect& tiles, ThreadState&) {
        std::vector<float> scales(tiles.area());
        planes->readScales(tiles, scales.data());
        const std::scoped_lock lock(adding);
        std::size_t at = 0;
        for (std::int64_t row = tiles.row; row < tiles.endRow(); ++row)
            for (std::int64_t col = tiles.col; col < tiles.endCol(); ++col)
                map.add(turned ? col : row, turned ? row : col, scales[at++]);
    });
    if (request.flagNonfiniteValues)
        flagNonfiniteTiles(tensor, map, execution);
    return map;
}

} // namespace quantloupe
