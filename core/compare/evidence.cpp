#include "core/compare/evidence.h"

#include <cmath>

namespace quantloupe {
namespace {

/// About 2^15 elements in whole cells, words and blocks.
Rect surroundingsOf(const MeasuredPair& pair, const Rect& anchor)
{
    const Extent matrix = pair.copy->info().storedExtent();
    const std::int64_t rows = pair.rowUnit();
    const std::int64_t cols = pair.columnsFor(32768 / rows);
    return Rect::whole(matrix, anchor.matrix)
        .intersected({anchor.matrix, anchor.row / rows * rows, anchor.col / cols * cols, rows, cols});
}

void addJudged(const Sample& sample, std::span<const TileError> sums, const Expectation& expected,
               ErrorSums& tried)
{
    for (std::size_t cell = 0; cell < sums.size(); ++cell) {
        if (sample.isSuspect[cell]) {
            tried.signal += sums[cell].signal;
            tried.noise += sums[cell].noise;
            tried.reference += expected.reference[cell];
        }
    }
}

/// Gains that are not positive are no rescaling of channels.
float positiveGain(double product, double energy)
{
    return energy > 0 ? static_cast<float>(std::clamp(product / energy, 1e-6, 1e6)) : 1;
}

} // namespace

void ChannelGains::fitRows(std::span<const float> original, std::span<const float> copy)
{
    std::size_t at = 0;
    for (float& gain : rows) {
        double product = 0;
        double energy = 0;
        for (const double colGain : cols) {
            const double value = original[at] * colGain;
            product += value * copy[at++];
            energy += value * value;
        }
        gain = positiveGain(product, energy);
    }
}

void ChannelGains::fitColumns(std::span<const float> original, std::span<const float> copy)
{
    std::vector<double> products(cols.size());
    std::vector<double> energies(cols.size());
    std::size_t at = 0;
    for (const double rowGain : rows) {
        for (std::size_t col = 0; col < cols.size(); ++col) {
            const double value = original[at] * rowGain;
            products[col] += value * copy[at++];
            energies[col] += value * value;
        }
    }
    std::ranges::transform(products, energies, cols.begin(), positiveGain);
}

void ChannelGains::fitBoth(std::span<const float> original, std::span<const float> copy)
{
    const auto isSettled = [](float before, float after) { return std::abs(after - before) < before / 1024; };
    // Two or three rounds do, unless a few outliers tie rows to columns.
    for (int round = 0; round < 40; ++round) {
        const std::vector<float> before = rows;
        fitRows(original, copy);
        fitColumns(original, copy);
        if (round > 0 && std::ranges::equal(before, rows, isSettled))
            break;
    }
}

std::vector<float> ChannelGains::applied(std::span<const float> original) const
{
    std::vector<float> values(original.size());
    std::size_t at = 0;
    for (const float rowGain : rows) {
        for (std::size_t col = 0; col < cols.size(); ++col, ++at)
            values[at] = original[at] * rowGain * cols[col];
    }
    return values;
}

Evidence::Evidence(const Examiner& examiner, const Intent& intent, std::span<const Rect> anchors,
                   bool areSuspect)
    : m_examiner(examiner), m_intent(intent)
{
    for (const Rect& anchor : anchors) {
        const Rect rect = surroundingsOf(examiner.pair, anchor);
        if (std::ranges::find(m_samples, rect, &Sample::rect) != m_samples.end())
            continue;
        Sample& sample = m_samples.emplace_back(examiner.load(rect));
        const std::int64_t across = ceilDiv(rect.cols, sample.cell.cols);
        sample.isSuspect[((anchor.row - rect.row) / sample.cell.rows * across) +
                         ((anchor.col - rect.col) / sample.cell.cols)] = true;
        if (!areSuspect || 2 * std::ranges::count(sample.isSuspect, true) > sample.cells())
            sample.isSuspect.assign(sample.cells(), true);
        else
            m_judgesAllCells = false;

        addJudged(sample, sample.measured, sample.expected, m_asStored);
        for (std::int64_t cell = 0; cell < sample.cells(); ++cell) {
            if (sample.isSuspect[cell]) {
                sample.forEachIn(
                    cell, [&](std::int64_t at) { m_errors.add(sample.original[at], sample.copy[at]); });
            }
        }
    }
}

ErrorSums Evidence::tryUndoing(const Undo& undo) const
{
    ErrorSums tried;
    for (const Sample& sample : m_samples) {
        addJudged(sample, m_examiner.sumCells(sample.original, undo(sample), sample.rect.extent()),
                  sample.expected, tried);
    }
    return tried;
}

ErrorSums Evidence::tryRescaled(const Undo& undo) const
{
    ErrorSums tried;
    for (const Sample& sample : m_samples) {
        const Extent extent = sample.rect.extent();
        const std::vector<float> copy = undo(sample);
        ChannelGains gains(extent);
        // With fewer rows, a gain for each column would explain anything.
        if (extent.rows >= 8)
            gains.fitBoth(sample.original, copy);
        const std::vector<float> rescaled = gains.applied(sample.original);
        addJudged(sample, m_examiner.sumCells(rescaled, copy, extent), m_examiner.expect(rescaled, extent),
                  tried);
    }
    return tried;
}

bool Evidence::isExpected(const ErrorSums& tried, bool isLenient) const
{
    return tried.noise <= (isLenient ? 6 : 2) * m_examiner.pair.model.allowance * tried.reference &&
           tried.noise < tried.signal / 2;
}

std::optional<ErrorSums> Evidence::proves(const Undo& undo) const
{
    const ErrorSums tried = tryUndoing(undo);
    return isExpected(tried, false) && clearlyBeats(tried, m_asStored) ? std::optional(tried) : std::nullopt;
}

std::optional<ErrorSums> Evidence::provesDespiteIntent(const Undo& undo) const
{
    ErrorSums tried = tryUndoing(undo);
    if (isExpected(tried, m_intent.movesWeights()) && clearlyBeats(tried, m_asStored))
        return tried;
    if (!m_intent.rescales)
        return std::nullopt;
    tried = tryRescaled(undo);
    return isExpected(tried, true) && clearlyBeats(tried, tryRescaled(leftAsStored)) ? std::optional(tried)
                                                                                     : std::nullopt;
}

bool clearlyBeats(const ErrorSums& tried, const ErrorSums& before)
{
    return tried.noise / tried.signal < 0.6 * before.noise / before.signal;
}

} // namespace quantloupe
