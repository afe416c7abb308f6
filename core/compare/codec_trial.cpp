#include "core/compare/codec_trial.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr std::int64_t codecTrialPieces = 16;
constexpr Extent codecTrialPiece{2, 512};

/// Pieces from all over the tensor, one below the other, in the worker's stage.
Panel stageTrialRows(const Tensor& tensor, Worker& worker, DecodeContext& context)
{
    const TensorInfo& info = tensor.info();
    const Extent piece = codecTrialPiece.clippedTo(info.viewExtent());
    const Extent grid{info.viewExtent().rows / piece.rows, info.viewExtent().cols / piece.cols};
    const std::int64_t bands = grid.rows * info.matrices();
    const std::int64_t count = std::min(codecTrialPieces, bands);
    std::byte* stage = worker.stage(count * piece.area() * sizeof(float)).data();
    for (std::int64_t index = 0; index < count; ++index) {
        const std::int64_t band = index * bands / count;
        const Rect rect{band / grid.rows, band % grid.rows * piece.rows, index % grid.cols * piece.cols,
                        piece.rows, piece.cols};
        readView(tensor, rect, reinterpret_cast<float*>(stage) + (index * piece.area()), context);
    }
    return {stage, DType::F32, {count * piece.rows, piece.cols}};
}

/// The noise that the formula gives for a NoiseModel::stepShare of 1.
double noiseOfWholeSteps(const Panel& panel, std::int64_t run)
{
    const auto* values = reinterpret_cast<const float*>(panel.data);
    double noise = 0;
    for (std::int64_t first = 0; first < panel.extent.area(); first += run) {
        Range range;
        for (const float value : std::span(values + first, run))
            range.include(value);
        noise += static_cast<double>(run) * range.amax() * range.amax() / 12;
    }
    return noise;
}

} // namespace

void fitModelToCodec(MeasuredPair& pair, Worker& worker, DecodeContext& context)
{
    NoiseModel& model = pair.model;
    if (model.codec == nullptr || !model.scheme ||
        pair.original->info().viewExtent().cols % model.codec->elements != 0)
        return;
    const Panel panel = stageTrialRows(*pair.original, worker, context);
    const Extent tile{1, model.codec->run};
    const std::array tilings{Tiling{.tile = tile, .blocks = model.codec},
                             Tiling{.recipe = model.scheme->recipe, .tile = tile}};
    ValueStats values;
    std::array<ErrorStats, 2> errors;
    const MeasureTask task{panel, tilings, &values, errors};
    worker.measure({&task, 1});

    // Beyond this, the rows were no usual ones: they were zeros, say, or rounded to this type before.
    const double share = errors[0].noise / errors[1].noise;
    if (!(share > 0.25 && share < 4))
        return;
    model.codecShare = share;
    model.stepShare = std::sqrt(errors[0].noise / noiseOfWholeSteps(panel, tile.cols));
    // What the codec gains, an imatrix may give up again.
    model.allowance /= std::min(share, 1.0);
}

} // namespace quantloupe
