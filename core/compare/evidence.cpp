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

void addJudged(const Specimen& specimen, std::span<const TileError> sums, const Expectation& expected,
               Trial& trial)
{
    for (std::size_t cell = 0; cell < sums.size(); ++cell) {
        if (specimen.isSuspect[cell]) {
            trial.signal += sums[cell].signal;
            trial.noise += sums[cell].noise;
            trial.reference += expected.reference[cell];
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
        if (std::ranges::find(m_specimens, rect, &Specimen::rect) != m_specimens.end())
            continue;
        Specimen& specimen = m_specimens.emplace_back(examiner.load(rect));
        const std::int64_t across = ceilDiv(rect.cols, specimen.cell.cols);
        specimen.isSuspect[((anchor.row - rect.row) / specimen.cell.rows * across) +
                           ((anchor.col - rect.col) / specimen.cell.cols)] = true;
        if (!areSuspect || 2 * std::ranges::count(specimen.isSuspect, true) > specimen.cells())
            specimen.isSuspect.assign(specimen.cells(), true);
        else
            m_judgesAllCells = false;

        addJudged(specimen, specimen.measured, specimen.expected, m_asStored);
        for (std::int64_t cell = 0; cell < specimen.cells(); ++cell) {
            if (specimen.isSuspect[cell]) {
                specimen.forEachIn(
                    cell, [&](std::int64_t at) { m_errors.add(specimen.original[at], specimen.copy[at]); });
            }
        }
    }
}

Trial Evidence::tryUndoing(const Undo& undo) const
{
    Trial trial;
    for (const Specimen& specimen : m_specimens) {
        addJudged(specimen, m_examiner.sumCells(specimen.original, undo(specimen), specimen.rect.extent()),
                  specimen.expected, trial);
    }
    return trial;
}

Trial Evidence::tryRescaled(const Undo& undo) const
{
    Trial trial;
    for (const Specimen& specimen : m_specimens) {
        const Extent extent = specimen.rect.extent();
        const std::vector<float> copy = undo(specimen);
        ChannelGains gains(extent);
        // With fewer rows, a gain for each column would explain anything.
        if (extent.rows >= 8)
            gains.fitBoth(specimen.original, copy);
        const std::vector<float> rescaled = gains.applied(specimen.original);
        addJudged(specimen, m_examiner.sumCells(rescaled, copy, extent), m_examiner.expect(rescaled, extent),
                  trial);
    }
    return trial;
}

bool Evidence::isExpected(const Trial& trial, bool isLenient) const
{
    return trial.noise <= (isLenient ? 6 : 2) * m_examiner.pair.model.allowance * trial.reference &&
           trial.noise < trial.signal / 2;
}

std::optional<Trial> Evidence::proves(const Undo& undo) const
{
    const Trial trial = tryUndoing(undo);
    return isExpected(trial, false) && clearlyBeats(trial, m_asStored) ? std::optional(trial) : std::nullopt;
}

std::optional<Trial> Evidence::provesDespiteIntent(const Undo& undo) const
{
    Trial trial = tryUndoing(undo);
    if (isExpected(trial, m_intent.movesWeights()) && clearlyBeats(trial, m_asStored))
        return trial;
    if (!m_intent.rescales)
        return std::nullopt;
    trial = tryRescaled(undo);
    return isExpected(trial, true) && clearlyBeats(trial, tryRescaled(leftAsStored)) ? std::optional(trial)
                                                                                     : std::nullopt;
}

bool clearlyBeats(const Trial& trial, const Trial& before)
{
    return trial.noise / trial.signal < 0.6 * before.noise / before.signal;
}

} // namespace quantloupe
