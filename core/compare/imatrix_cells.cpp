#include "core/compare/imatrix_cells.h"

#include <cmath>

namespace quantloupe {
namespace {

/// A cell of zeros has as much noise as signal, and so has one with a gain of 2.
constexpr double mostNoiseOfLoneCell = 0.9;
/// So many suspect cells in the same columns are no accident of damage, which runs along rows.
constexpr std::int64_t cellsOfHeavyColumn = 4;

/// Whether the codes still follow the original, under any gain but 0.
bool keepsItsPattern(const Sample& sample, std::int64_t cell)
{
    ErrorStats errors;
    sample.forEachIn(cell, [&](std::int64_t at) { errors.add(sample.original[at], sample.copy[at]); });
    return std::abs(errors.cosine().value_or(0)) >= unrelatedCosine;
}

} // namespace

void excuseImatrixCells(Sample& sample)
{
    const Extent cells = sample.rect.extent().inTiles(sample.cell);
    std::vector<std::int64_t> suspectsInRow(cells.rows);
    std::vector<std::int64_t> suspectsInColumn(cells.cols);
    for (std::int64_t cell = 0; cell < cells.area(); ++cell) {
        if (sample.isSuspect[cell]) {
            ++suspectsInRow[cell / cells.cols];
            ++suspectsInColumn[cell % cells.cols];
        }
    }
    // Few columns are heavy. Each spoils only the rows where its own weight is small.
    const std::int64_t mostInRow = std::max<std::int64_t>(cells.cols / 4, 2);
    const std::int64_t mostInColumn = ceilDiv(3 * cells.rows, std::int64_t{4});
    for (std::int64_t cell = 0; cell < cells.area(); ++cell) {
        const std::int64_t inColumn = suspectsInColumn[cell % cells.cols];
        if (!sample.isSuspect[cell] || suspectsInRow[cell / cells.cols] > mostInRow ||
            inColumn > mostInColumn)
            continue;
        const auto [signal, noise] = sample.measured[cell];
        if ((noise < mostNoiseOfLoneCell * signal || inColumn >= cellsOfHeavyColumn) &&
            keepsItsPattern(sample, cell)) {
            sample.isSuspect[cell] = false;
            sample.moved.merge({1, noise});
        }
    }
}

} // namespace quantloupe
