#include "core/compare/conversion_slips.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace quantloupe {
namespace {

/// Above any model's hidden size, and the rows of its queries.
constexpr std::int64_t mostRowsSearched = 1 << 16;

std::vector<float> viewOf(const Tensor& tensor, const Rect& rect, DecodeContext& context)
{
    std::vector<float> values(rect.area());
    readView(tensor, rect, values.data(), context);
    return values;
}

/// Gives each row a length of 1, so that the product of two rows is their cosine.
void normalizeRows(std::span<float> values, std::int64_t cols)
{
    for (auto row = values.begin(); row != values.end(); row += cols) {
        const double length = std::sqrt(std::inner_product(row, row + cols, row, 0.0));
        std::transform(row, row + cols, row,
                       [&](float value) { return length > 0 ? static_cast<float>(value / length) : 0; });
    }
}

} // namespace

std::optional<Finding> findReorderedRows(const Examiner& examiner)
{
    const TensorInfo& info = examiner.pair.original->info();
    const Extent matrix = info.viewExtent();
    // In fewer columns, unrelated rows may be alike by chance.
    if ((info.role.projection != Projection::Query && info.role.projection != Projection::Key) ||
        info.shape.size() != 2 || matrix.cols < 32 || matrix.rows > mostRowsSearched ||
        examiner.pair.copy->info().viewExtent() != matrix)
        return std::nullopt;
    const std::int64_t cols = std::min<std::int64_t>(matrix.cols, 256);
    std::vector<float> original =
        viewOf(*examiner.pair.original, {0, 0, 0, matrix.rows, cols}, examiner.context);
    normalizeRows(original, cols);

    // An odd step meets every place within a head.
    const std::int64_t step = (matrix.rows / 32) | 1;
    std::int64_t tried = 0;
    std::int64_t lost = 0;
    std::vector<std::pair<std::int64_t, std::int64_t>> moves;
    std::vector<float> cosines(matrix.rows);
    for (std::int64_t row = 0; row < matrix.rows; row += step, ++tried) {
        std::vector<float> copy = viewOf(*examiner.pair.copy, {0, row, 0, 1, cols}, examiner.context);
        normalizeRows(copy, cols);
        for (std::int64_t other = 0; other < matrix.rows; ++other)
            cosines[other] = std::inner_product(copy.begin(), copy.end(), &original[other * cols], 0.0F);
        constexpr float sameRowCosine = 0.85F;
        const auto best = std::ranges::max_element(cosines);
        if (cosines[row] > sameRowCosine)
            continue;
        if (*best > sameRowCosine)
            moves.emplace_back(row, best - cosines.begin());
        else
            ++lost;
    }
    if (4 * std::ssize(moves) < tried || 8 * lost > tried)
        return std::nullopt;
    const auto [place, source] = moves.front();
    return Finding{
        FindingCode::RowOrder,
        Severity::Error,
        info.name,
        fmt::format("{} has the original's rows in the wrong order: row {} is where row {} belongs. "
                    "A converter does that when it reorders the rows for RoPE with the wrong number "
                    "of heads, twice, or not at all.",
                    info.name, source, place),
        fmt::format("row {}", place),
        fmt::format("row {}", source),
        Rect{0, place, 0, 1, matrix.cols}};
}

std::optional<Finding> findShiftedNorm(const Examiner& examiner)
{
    const TensorInfo& info = examiner.pair.original->info();
    if (info.role.kind != TensorKind::Norm || info.shape.size() != 1 || info.elements() > mostRowsSearched)
        return std::nullopt;
    const Rect whole = Rect::whole(info.viewExtent());
    std::vector<float> shifts = viewOf(*examiner.pair.copy, whole, examiner.context);
    const std::vector<float> original = viewOf(*examiner.pair.original, whole, examiner.context);
    std::ranges::transform(shifts, original, shifts.begin(), std::minus());
    const float shift = std::round(shifts.front());
    // BF16 rounds a value by up to 1 / 256 of it.
    const auto isShifted = [&](float found, float value) {
        return std::abs(found - shift) < (std::abs(value) + std::abs(shift) + 1) / 128;
    };
    if (shift == 0 || !std::ranges::equal(shifts, original, isShifted))
        return std::nullopt;
    return Finding{
        FindingCode::ShiftedNorm,
        Severity::Error,
        info.name,
        fmt::format("Every value of {} is {:g} too {} in the copy, as when a converter adds the 1 of "
                    "a gain 1 + w {}.",
                    info.name, std::abs(shift), shift > 0 ? "high" : "low",
                    shift > 0 ? "once too often" : "too seldom"),
        "a shift of 0",
        fmt::format("a shift of {:g}", shift)};
}

} // namespace quantloupe
