#include "core/compare/pair_measure.h"

#include "core/formats/dtype_traits.h"
#include "core/importance/importance.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr std::int64_t usualPairPanel = std::int64_t{1} << 18;
/// Diagnosis keeps about ten copies of a panel.
constexpr std::int64_t largestPairPanel = std::int64_t{1} << 20;
/// Both sides of a strip stay in the second-level cache.
constexpr std::int64_t pairStripElements = std::int64_t{1} << 16;

Rect elementAt(const Rect& rect, std::int64_t index)
{
    return rect.piece({1, 1}, index);
}

/// Reads a strip into the start of `stage`, undecoded where the kernels can take that.
Panel readOriginalStrip(const Tensor& tensor, const Rect& strip, std::byte* stage, DecodeContext& context)
{
    if (const StoredTensor* stored = tensor.plain(); stored != nullptr && isComputeType(stored->dtype)) {
        stored->readRect(tensor.info().storedExtent(), strip, stage);
        return {stage, stored->dtype, strip.extent()};
    }
    tensor.decode(strip, reinterpret_cast<float*>(stage), context);
    return {stage, DType::F32, strip.extent()};
}

template <typename Test>
std::optional<Rect> firstElementWhere(const Panel& original, const float* decoded, const Rect& strip,
                                      const Test& test)
{
    std::vector<float> values(strip.area());
    widenScalar(original.dtype, original.data, values.size(), values.data());
    for (std::int64_t at = 0; at < strip.area(); ++at) {
        if (test(values[at], decoded[at]))
            return elementAt(strip, at);
    }
    return std::nullopt;
}

double weightedNoiseOfStrip(const Panel& original, const float* decoded, const Rect& strip,
                            const MatrixImportance& weights, bool inputsFirst)
{
    const std::vector<float>& ofRows = inputsFirst ? weights.inputs : weights.outputs;
    const std::vector<float>& ofCols = inputsFirst ? weights.outputs : weights.inputs;
    std::vector<float> values(strip.area());
    widenScalar(original.dtype, original.data, values.size(), values.data());
    double total = 0;
    for (std::int64_t row = 0, at = 0; row < strip.rows; ++row) {
        double sum = 0;
        for (std::int64_t col = strip.col; col < strip.endCol(); ++col, ++at) {
            const double error = static_cast<double>(decoded[at]) - values[at];
            if (std::isfinite(error))
                sum += error * error * (ofCols.empty() ? 1 : ofCols[col]);
        }
        total += sum * (ofRows.empty() ? 1 : ofRows[strip.row + row]);
    }
    return total;
}

/// F32 cannot tell large integers apart.
std::optional<Rect> firstUnequalBytes(const MeasuredPair& pair, const Rect& strip)
{
    const StoredTensor* original = pair.original->plain();
    const StoredTensor* copy = pair.copy->plain();
    if (original == nullptr || copy == nullptr || original->dtype != copy->dtype)
        return std::nullopt;
    std::vector<std::byte> left(byteCount(original->dtype, strip.area()));
    std::vector<std::byte> right(left.size());
    original->readRect(pair.original->info().storedExtent(), strip, left.data());
    copy->readRect(pair.copy->info().storedExtent(), strip, right.data());
    const std::int64_t same = std::ranges::mismatch(left, right).in1 - left.begin();
    if (same == std::ssize(left))
        return std::nullopt;
    return elementAt(strip, same * 8 / dtypeBits(original->dtype));
}

/// Holds each run against a formula, which errs on the low side: a false doubt only costs a simulation.
void screenStrip(const NoiseModel& model, std::span<const RunSums> runs, Extent strip, std::int64_t run,
                 float stripAmax, PanelMeasure& measure)
{
    const std::int64_t across = ceilDiv(strip.cols, run);
    const std::int64_t tileCols = model.scheme ? model.scheme->tile.cols : run;
    const std::int64_t runsInTile = ceilDiv(tileCols, run);
    const double stepNoise = model.stepShare * model.stepShare / 12;
    const double limit = suspectCellExcess * model.allowance;
    double total = 0;
    bool isFine = true;
    for (std::int64_t row = 0; row < strip.rows; ++row) {
        for (std::int64_t first = 0; first < across;) {
            const auto tile = runs.subspan((row * across) + first, std::min(runsInTile, across - first));
            const double amax =
                model.relativeNoise > 0 ? stripAmax : std::ranges::max(tile, {}, &RunSums::amax).amax;
            for (const RunSums& sums : tile) {
                const auto count = static_cast<double>(std::min(run, strip.cols - (first++ * run)));
                const double expected =
                    (model.relativeNoise * sums.signal) + (count * stepNoise * amax * amax);
                isFine = isFine && sums.noise <= limit * expected;
                total += expected;
            }
        }
    }
    measure.expectedNoise += total;
    measure.isPlainlyFine = measure.isPlainlyFine && isFine && std::isfinite(total);
}

} // namespace

std::vector<Rect> MeasuredPair::panels() const
{
    const TensorInfo& info = original->info();
    if (info.elements() == 0)
        return {};
    const Extent matrix = info.storedExtent();
    const std::int64_t rows = std::min(matrix.rows, roundUp(ceilDiv(usualPairPanel, matrix.cols), rowUnit()));
    const Extent size{rows, std::min(matrix.cols, columnsFor(largestPairPanel / rows))};
    std::vector<Rect> rects;
    for (std::int64_t index = 0; index < info.matrices(); ++index) {
        for (std::int64_t piece = 0; piece < matrix.inTiles(size).area(); ++piece)
            rects.push_back(Rect::whole(matrix, index).piece(size, piece));
    }
    return rects;
}

std::int64_t MeasuredPair::rowUnit() const
{
    return model.cell.rows > 1 && model.cell.rows <= largestPairPanel / 32 ? model.cell.rows : 16;
}

std::int64_t MeasuredPair::columnsFor(std::int64_t wanted) const
{
    const std::int64_t words = roundUp(std::max<std::int64_t>(wanted, 1), wanted < 256 ? 32 : 256);
    return model.cell.cols * rowUnit() <= largestPairPanel ? roundUp(words, model.cell.cols) : words;
}

bool MeasuredPair::holdsIntegers() const
{
    const std::optional<DType> dtype = dtypeFromName(original->info().dtype);
    return !original->info().quantized && !copy->info().quantized && dtype && !isFloat(*dtype);
}

PanelMeasure measurePanel(const MeasuredPair& pair, const Rect& panel, const PairMeter& meter, Worker& worker,
                          DecodeContext& context, const MatrixImportance* weights)
{
    const Extent size{std::clamp<std::int64_t>(pairStripElements / panel.cols, 1, panel.rows), panel.cols};
    const std::int64_t run =
        std::min<std::int64_t>(pair.model.scheme ? pair.model.scheme->tile.cols : 128, 128);
    const std::int64_t sideBytes = roundUp(4 * size.area(), panelAlignment);
    std::byte* stage = worker.stage(2 * sideBytes).data();
    auto* decoded = reinterpret_cast<float*>(stage + sideBytes);
    std::vector<RunSums> runs(size.inTiles({1, run}).area());
    const bool holdsIntegers = pair.holdsIntegers();

    PanelMeasure measure{panel};
    for (std::int64_t index = 0; index < ceilDiv(panel.rows, size.rows); ++index) {
        const Rect strip = panel.piece(size, index);
        const Panel original = readOriginalStrip(*pair.original, strip, stage, context);
        pair.copy->decode(strip, decoded, context);
        auto [values, errors] = meter.measure(original, decoded);
        if (weights != nullptr)
            errors.weightedNoise =
                weightedNoiseOfStrip(original, decoded, strip, *weights, pair.original->info().inputsFirst);
        measure.values.merge(values);
        measure.errors.merge(errors);
        if (errors.nonfiniteDecoded > 0 && !measure.firstNonfinite) {
            measure.firstNonfinite = firstElementWhere(
                original, decoded, strip, [](float x, float y) { return isFinite(x) && !isFinite(y); });
        }
        if (holdsIntegers && !measure.firstUnequal) {
            measure.firstUnequal = errors.noise > 0
                                       ? firstElementWhere(original, decoded, strip, std::not_equal_to())
                                       : firstUnequalBytes(pair, strip);
        } else if (!holdsIntegers && errors.noise > 0 && run == 1) {
            measure.isPlainlyFine = false; // Tiles that run down the columns have no formula.
        } else if (!holdsIntegers && errors.noise > 0) {
            meter.sumRuns(original, decoded, run, runs.data());
            screenStrip(pair.model, runs, strip.extent(), run, values.range().amax(), measure);
        }
    }
    // A panel within 1 dB of the formula cannot make its tensor suspect.
    if (!holdsIntegers && measure.errors.noise > 1.25 * measure.expectedNoise)
        measure.isPlainlyFine = false;
    return measure;
}

} // namespace quantloupe
