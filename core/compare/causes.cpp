#include "core/compare/causes.h"

#include "core/base/transpose.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe {
namespace {

using Explained = std::optional<Explanation>;

/// For each element of `rect`, what `readGrid(tiles, out)` gives its tile.
template <typename ReadGrid>
std::vector<float> spreadOverTiles(Extent tile, const Rect& rect, const ReadGrid& readGrid)
{
    const Rect tiles = rect.inTiles(tile);
    std::vector<float> grid(tiles.area());
    readGrid(tiles, grid.data());
    std::vector<float> values(rect.area());
    auto out = values.begin();
    for (std::int64_t row = rect.row; row < rect.endRow(); ++row) {
        const float* gridRow = &grid[((row / tile.rows) - tiles.row) * tiles.cols];
        for (std::int64_t col = rect.col; col < rect.endCol();) {
            const std::int64_t count = std::min(tile.cols - (col % tile.cols), rect.endCol() - col);
            out = std::fill_n(out, count, gridRow[(col / tile.cols) - tiles.col]);
            col += count;
        }
    }
    return values;
}

/// The scale of each element; 1 where the copy shows none.
std::vector<float> scalesOfElements(const Evidence& evidence, const Rect& rect)
{
    const Planes* planes = evidence.examiner().pair.copy->planes();
    if (planes == nullptr)
        return std::vector<float>(rect.area(), 1); // NOLINT(modernize-return-braced-init-list)
    return spreadOverTiles(planes->tile(), rect, std::bind_front(&Planes::readScales, planes));
}

/// For a fault that `mend(value, scale)` undoes in each element.
template <typename Mend>
Evidence::Undo mendingByScale(const Evidence& evidence, Mend mend)
{
    return [&evidence, mend](const Sample& sample) {
        std::vector<float> values = scalesOfElements(evidence, sample.rect);
        std::ranges::transform(sample.copy, values, values.begin(), mend);
        return values;
    };
}

bool hasIntegerCodes(const Evidence& evidence)
{
    const std::optional<Scheme>& scheme = evidence.examiner().pair.model.scheme;
    return scheme && scheme->recipe.coding != Coding::Float && scheme->recipe.coding != Coding::Nf4 &&
           evidence.examiner().pair.copy->planes() != nullptr;
}

bool isAbout(double value, double target)
{
    // Coarse codes shrink a fitted gain by a few percent.
    return std::abs((value / target) - 1) < 0.04;
}

/// MLX adds a bias after the scale, which inverting the scale leaves as it was. The copy's values have lost
/// it to rounding, so they are made again from the codes.
std::vector<float> invertedUnderBiases(const Evidence& evidence, const Sample& sample)
{
    const Planes& planes = *evidence.examiner().pair.copy->planes();
    const std::vector<float> zeros =
        spreadOverTiles(planes.tile(), sample.rect, std::bind_front(&Planes::readZeroPoints, &planes));
    std::vector<std::uint8_t> codes(zeros.size());
    planes.readCodes(sample.rect, codes.data());
    const std::span<const float> levels = planes.codeValues();
    std::vector<float> values = scalesOfElements(evidence, sample.rect);
    for (std::size_t at = 0; at < values.size(); ++at) {
        const float scale = values[at];
        values[at] =
            std::isnormal(scale) ? (levels[codes[at]] / scale) - (zeros[at] * scale) : sample.copy[at];
    }
    return values;
}

Explained invertedScales(const Evidence& evidence)
{
    const Tensor& copy = *evidence.examiner().pair.copy;
    if (copy.planes() == nullptr)
        return std::nullopt;
    const auto tried =
        evidence.provesDespiteIntent(copy.info().encoding.codes == CodeType::AffineIntegers
                                         ? std::bind_front(invertedUnderBiases, std::cref(evidence))
                                         : mendingByScale(evidence, [](float value, float scale) {
                                               return scale == 0 ? 0 : value / scale / scale;
                                           }));
    if (!tried)
        return std::nullopt;
    return Explanation{FindingCode::InvertedScales,
                       Severity::Error,
                       "has its scales stored as reciprocals",
                       "code × scale",
                       "code ÷ scale",
                       *tried};
}

Explained shiftedZeroPoint(const Evidence& evidence)
{
    if (!hasIntegerCodes(evidence))
        return std::nullopt;
    for (const float steps : {1.0F, -1.0F}) {
        const auto tried = evidence.provesDespiteIntent(
            mendingByScale(evidence, [steps](float value, float scale) { return value + (steps * scale); }));
        if (tried) {
            return Explanation{FindingCode::ZeroPointOffByOne,
                               Severity::Error,
                               fmt::format("has zero points that are one too {}", steps > 0 ? "high" : "low"),
                               "zero point z",
                               steps > 0 ? "z + 1" : "z - 1",
                               *tried};
        }
    }
    return std::nullopt;
}

/// Where the code of an element would be, had a writer packed them in another order.
struct NibbleOrder {
    std::string_view name;
    bool acrossRows;
    std::int64_t (*placeOf)(std::int64_t index);
};

template <std::int64_t Mask>
std::int64_t flippedPlace(std::int64_t index)
{
    return index ^ Mask;
}

/// Of each `Run` elements, the even ones fill the first half and the odd ones the second.
template <std::int64_t Run>
std::int64_t deinterleavedPlace(std::int64_t index)
{
    return (index / Run * Run) + (index % 2 * Run / 2) + (index % Run / 2);
}

template <std::int64_t Run>
std::int64_t interleavedPlace(std::int64_t index)
{
    return (index / Run * Run) + (index % (Run / 2) * 2) + (index % Run / (Run / 2));
}

constexpr std::string_view swappedInBytes = "the nibbles of each byte swapped";
constexpr std::string_view awqOrderConfused = "AWQ's order of nibbles mistaken for the plain one";

// Most layouts pack neighbours in a row; AWQ packs neighbours in a column, and GGUF the halves of a block.
constexpr auto nibbleOrders = std::to_array<NibbleOrder>({
    {swappedInBytes, false, flippedPlace<1>},
    {swappedInBytes, true, flippedPlace<2>},
    {swappedInBytes, false, flippedPlace<16>},
    {swappedInBytes, false, flippedPlace<32>},
    {"the nibbles of each word reversed", false, flippedPlace<7>},
    {"the nibbles of each word reversed", true, flippedPlace<7>},
    {awqOrderConfused, true, deinterleavedPlace<8>},
    {awqOrderConfused, true, interleavedPlace<8>},
    {awqOrderConfused, false, deinterleavedPlace<8>},
    {awqOrderConfused, false, interleavedPlace<8>},
    {"neighbours in a byte, where GGUF pairs the halves of a block", false, deinterleavedPlace<32>},
    {"the halves of a block in a byte, as GGUF pairs them", false, interleavedPlace<32>},
});

/// Zero points are packed as the codes are, so a writer may have misplaced them too.
std::vector<float> reordered(const Evidence& evidence, const Sample& sample, const NibbleOrder& order,
                             bool movesZeroPoints)
{
    const auto [rows, cols] = sample.rect.extent();
    const std::vector<float> scales = scalesOfElements(evidence, sample.rect);
    std::vector<std::uint8_t> codes(movesZeroPoints ? 0 : scales.size());
    std::span<const float> levels;
    if (const Planes* planes = evidence.examiner().pair.copy->planes(); !movesZeroPoints) {
        planes->readCodes(sample.rect, codes.data());
        levels = planes->codeValues();
    }
    std::vector<float> values = sample.copy;
    for (std::int64_t row = 0, at = 0; row < rows; ++row) {
        const std::int64_t fromRow = order.acrossRows ? order.placeOf(row) : row;
        for (std::int64_t col = 0; col < cols; ++col, ++at) {
            const std::int64_t fromCol = order.acrossRows ? col : order.placeOf(col);
            const std::int64_t from = (fromRow * cols) + fromCol;
            if (fromRow >= rows || fromCol >= cols)
                continue;
            if (!movesZeroPoints)
                values[at] += (levels[codes[from]] - levels[codes[at]]) * scales[at];
            else if (scales[from] != 0)
                values[at] = sample.copy[from] / scales[from] * scales[at];
        }
    }
    return values;
}

Explained swappedNibbles(const Evidence& evidence)
{
    const MeasuredPair& pair = evidence.examiner().pair;
    // Every order moves at least half of the codes, which leaves a cosine of about 0.5 at most.
    if (!pair.model.scheme || pair.model.scheme->recipe.bits != 4 || evidence.errors().cosine() > 0.85)
        return std::nullopt;
    if (evidence.intent().rescales && evidence.isExpected(evidence.tryRescaled(leftAsStored), true))
        return std::nullopt;
    const bool showsCodes = hasIntegerCodes(evidence) && !pair.copy->planes()->codeValues().empty();
    for (const NibbleOrder& order : nibbleOrders) {
        for (const bool movesZeroPoints : {true, false}) {
            if (!movesZeroPoints && !showsCodes)
                continue;
            const auto tried = evidence.provesDespiteIntent(
                [&](const Sample& sample) { return reordered(evidence, sample, order, movesZeroPoints); });
            if (tried) {
                return Explanation{FindingCode::SwappedNibbles,
                                   Severity::Error,
                                   fmt::format("has its codes in the wrong order ({})", order.name),
                                   "the layout's order",
                                   std::string(order.name),
                                   *tried};
            }
        }
    }
    return std::nullopt;
}

bool hasPowerOfTwoScales(const Evidence& evidence)
{
    const auto isPowerOfTwo = [](float scale) {
        return std::isnormal(scale) && scale == std::ldexp(1.0F, std::ilogb(scale));
    };
    const NoiseModel& model = evidence.examiner().pair.model;
    return evidence.examiner().pair.copy->planes() != nullptr && !model.isUnscaled() &&
           std::ranges::all_of(evidence.samples(), [&](const Sample& sample) {
               return std::ranges::all_of(scalesOfElements(evidence, sample.rect), isPowerOfTwo);
           });
}

Explained constantGain(const Evidence& evidence)
{
    const double gain = evidence.errors().product / evidence.errors().signal;
    // Tiles of like values get like gains from rounding their scales.
    const bool suitsTileGains = gain > 1 && gain < 2 && !isAbout(gain, 2) &&
                                (!evidence.judgesAllCells() || hasPowerOfTwoScales(evidence));
    if (evidence.errors().count < 8 || !std::isnormal(gain) || suitsTileGains)
        return std::nullopt;
    const auto tried = evidence.proves([gain](const Sample& sample) {
        std::vector<float> values = sample.copy;
        for (float& value : values)
            value = static_cast<float>(value / gain);
        return values;
    });
    if (!tried)
        return std::nullopt;

    const NoiseModel& model = evidence.examiner().pair.model;
    // NVFP4's global scale is 2688 / amax, or a little less where several weights share it.
    const double global = 2688 / evidence.examiner().range.amax();
    if (model.scheme && model.scheme->recipe.rule == ScaleRule::Nvfp4 && gain > 100 &&
        std::sqrt(gain) > global / 8 && std::sqrt(gain) < global * 2) {
        return Explanation{FindingCode::InvertedScales,
                           Severity::Error,
                           "has its global scale stored as a reciprocal",
                           "a gain of 1",
                           fmt::format("a gain of {:.3g}", gain),
                           *tried};
    }
    const bool isFp8 = model.scheme && model.relativeNoise > 0;
    const std::string_view hint = !isFp8               ? ""
                                  : isAbout(gain, 2)   ? ", as when fnuz codes are read as fn,"
                                  : isAbout(gain, 0.5) ? ", as when fn codes are read as fnuz,"
                                                       : "";
    return Explanation{FindingCode::ConstantGain,
                       Severity::Error,
                       fmt::format("is {:.3g} times its original{}", gain, hint),
                       "a gain of 1",
                       fmt::format("a gain of {:.3g}", gain),
                       *tried};
}

/// Divides each cell by the gain that fits it, and widens `gains` to hold those of the judged cells.
std::vector<float> withoutCellGains(const Sample& sample, ValueStats& gains)
{
    std::vector<float> values = sample.copy;
    for (std::int64_t cell = 0; cell < sample.cells(); ++cell) {
        double product = 0;
        double signal = 0;
        sample.forEachIn(cell, [&](std::int64_t at) {
            product += static_cast<double>(sample.original[at]) * sample.copy[at];
            signal += static_cast<double>(sample.original[at]) * sample.original[at];
        });
        const auto gain = static_cast<float>(product / signal);
        if (!sample.isSuspect[cell] || !std::isnormal(gain))
            continue;
        gains.add(gain);
        sample.forEachIn(cell, [&](std::int64_t at) { values[at] /= gain; });
    }
    return values;
}

Explained tileGains(const Evidence& evidence)
{
    const NoiseModel& model = evidence.examiner().pair.model;
    if (model.cell.area() < 8 || evidence.errors().count < 8)
        return std::nullopt;
    ValueStats gains;
    const auto tried = evidence.proves([&](const Sample& sample) { return withoutCellGains(sample, gains); });
    if (!tried)
        return std::nullopt;
    const std::string found = gains.finite == 1
                                  ? fmt::format("a gain of {:.3g}", gains.max)
                                  : fmt::format("gains from {:.3g} to {:.3g}", gains.min, gains.max);
    // Four-bit codes blur the gain of a small tile by up to a sixth.
    if (gains.min > 0.8 && gains.max < 2.4) {
        return Explanation{
            FindingCode::TileGains,
            Severity::Error,
            fmt::format("has {}, as when scales are rounded up to powers of two after the codes "
                        "are chosen,",
                        found),
            "a gain of 1",
            found,
            *tried};
    }
    return Explanation{FindingCode::WrongScales,
                       Severity::Error,
                       fmt::format("has the right codes under the wrong scales, with {},", found),
                       "a gain of 1",
                       found,
                       *tried};
}

/// Whether a row or a cell is zero in the copy alone. A column counts only in float formats: in integer ones,
/// rescaling may leave one under half a step.
bool showsZeroedParts(const Sample& sample, bool countsColumns)
{
    const Rect whole = Rect::whole(sample.rect.extent());
    const auto isZeroed = [&](const Rect& part) {
        std::int64_t lost = 0;
        for (std::int64_t row = part.row; row < part.endRow(); ++row) {
            for (std::int64_t col = part.col; col < part.endCol(); ++col) {
                if (sample.copy[(row * whole.cols) + col] != 0)
                    return false;
                lost += sample.original[(row * whole.cols) + col] != 0 ? 1 : 0;
            }
        }
        return lost >= 8;
    };
    const auto hasZeroed = [&](Extent shape) {
        for (std::int64_t index = 0; index < whole.extent().inTiles(shape).area(); ++index) {
            if (isZeroed(whole.piece(shape, index)))
                return true;
        }
        return false;
    };
    return hasZeroed(sample.cell) || hasZeroed({1, whole.cols}) ||
           (countsColumns && hasZeroed({whole.rows, 1}));
}

Explained rescaledChannels(const Evidence& evidence, bool isLenient)
{
    // A gain of nearly 0 would explain any loss.
    const NoiseModel& model = evidence.examiner().pair.model;
    const auto isDamaged = [&](const Sample& sample) {
        return showsZeroedParts(sample, !model.scheme || model.relativeNoise > 0);
    };
    if (std::ranges::any_of(evidence.samples(), isDamaged))
        return std::nullopt;
    const ErrorSums tried = evidence.tryRescaled(leftAsStored);
    if (!evidence.isExpected(tried, isLenient) || !clearlyBeats(tried, evidence.asStored()))
        return std::nullopt;
    return Explanation{.code = FindingCode::MovedWeights,
                       .severity = Severity::Note,
                       .what = "has its channels rescaled, as AWQ and SmoothQuant do on purpose,",
                       .undone = tried};
}

/// A gain for each row is a fault of the scales, unless the quantizer is known to rescale.
Explained declaredRescaling(const Evidence& evidence)
{
    return evidence.intent().rescales ? rescaledChannels(evidence, false) : std::nullopt;
}

Explained anyRescaling(const Evidence& evidence)
{
    // One bad tile is a gain on its rows times a gain on its columns, too.
    if (!evidence.intent().rescales && !evidence.judgesAllCells())
        return std::nullopt;
    return rescaledChannels(evidence, true);
}

Explained squareTranspose(const Evidence& evidence)
{
    const Extent matrix = evidence.examiner().pair.copy->info().storedExtent();
    if (matrix.rows != matrix.cols || !clearlyBeats({1, 0.1}, evidence.asStored()))
        return std::nullopt;
    std::vector<Rect> anchors;
    for (const Sample& sample : evidence.samples())
        anchors.push_back(sample.rect);
    return explainByTranspose(evidence.examiner(), evidence.intent(), anchors);
}

/// Those that fit fewer numbers come first, since the later ones could mimic them.
constexpr std::array excessCauses{invertedScales,  shiftedZeroPoint,  constantGain, swappedNibbles,
                                  squareTranspose, declaredRescaling, tileGains,    anyRescaling};

class TransposedOriginal final : public Tensor {
public:
    TransposedOriginal(const Tensor& original, const TensorInfo& copy) : Tensor(copy), m_original(original) {}

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        std::vector<float> stored(rect.area());
        m_original.decode(rect.transposed(), stored.data(), context);
        transposeInto(stored.data(), rect.extent().transposed(), out);
    }

private:
    const Tensor& m_original;
};

} // namespace

std::optional<Explanation> explainExcess(const Evidence& evidence)
{
    for (const auto cause : excessCauses) {
        if (Explained explanation = cause(evidence))
            return explanation;
    }
    return std::nullopt;
}

std::optional<Explanation> explainByTranspose(const Examiner& examiner, const Intent& intent,
                                              std::span<const Rect> anchors)
{
    const TransposedOriginal original(*examiner.pair.original, examiner.pair.copy->info());
    const MeasuredPair pair{&original, examiner.pair.copy, examiner.pair.model};
    const Examiner turned{pair, examiner.range, examiner.meter, examiner.worker, examiner.context};
    const Evidence evidence(turned, intent, anchors, false);
    Explanation explanation{FindingCode::Transposed, Severity::Error, "is transposed",
                            "the same matrix",       "its transpose", evidence.asStored()};
    if (evidence.isExpected(evidence.asStored(), intent.movesWeights()))
        return explanation;
    if (const Explained gains = tileGains(evidence)) {
        explanation.what = "has its codes transposed, and its scales out of step with them,";
        explanation.undone = gains->undone;
        return explanation;
    }
    return std::nullopt;
}

} // namespace quantloupe
