#include "core/inference/head.h"

#include "core/inference/projection.h"
#include "core/inference/row_steps.h"

#include <cmath>

namespace quantloupe::inference {

Head::Head(Run& run, const Activations& state)
    : m_run(run), m_weight(run.model().weights->head),
      m_input(inputAsRounded(run, normalize(run, state, run.model().weights->finalNorm), m_weight,
                             run.options().context)),
      m_bias(readWhole(m_weight.bias))
{
}

std::int64_t Head::sliceLength() const
{
    return std::min<std::int64_t>(slabRowsOf(m_weight), 1024);
}

Head::Slice Head::slice(std::int64_t first, std::int64_t count) const
{
    Workspace& workspace = m_run.workspace();
    Slice slice{readSlab(workspace, m_run.model(), m_weight, first, count),
                workspace.allocate(m_input.rows(), count)};
    const MatrixView logits = slice.logits.view;
    multiplyInTiles(workspace, m_input.values(), transposed(slice.weights.view), logits);
    if (!m_bias.empty()) {
        workspace.forEachRow(logits, [&](std::int64_t row) {
            layerKernels().blend(logits.row(row), 1, &m_bias[first], 1, count);
        });
    }
    workspace.advance(m_input.rows() * m_input.cols() * count);
    return slice;
}

double Prediction::addSlice(std::span<const float> logits, std::int64_t first, TokenId next)
{
    double shrinkage = 1;
    if (const float largest = layerKernels().largest(logits.data(), std::ssize(logits)); largest > top) {
        shrinkage = std::exp(static_cast<double>(top) - largest);
        top = largest;
        likeliest = static_cast<TokenId>(first + (std::ranges::find(logits, largest) - logits.begin()));
    }
    powers = (powers * shrinkage) + layerKernels().sumPowers(logits.data(), top, nullptr, std::ssize(logits));
    if (next >= first && next < first + std::ssize(logits))
        nextLogit = logits[next - first];
    return shrinkage;
}

double Prediction::logSum() const
{
    return top + std::log(powers);
}

double ComparedPrediction::divergenceFrom(const Prediction& original) const
{
    const double divergence = (differences / original.powers) - (original.logSum() - own.logSum());
    // Rounding may leave it just below 0. A NaN must stay one.
    return divergence < 0 ? 0 : divergence;
}

Predictions comparePredictions(Workspace& workspace, const Head& original, std::span<const Head> candidates,
                               const TokenWindows& windows, std::int64_t vocabulary)
{
    const std::size_t tokens = windows.ids.size();
    Predictions predictions{std::vector<Prediction>(tokens),
                            {candidates.size(), std::vector<ComparedPrediction>(tokens)}};
    std::vector<double> shrinkages(tokens);
    for (std::int64_t first = 0; first < vocabulary; first += original.sliceLength()) {
        const std::int64_t count = std::min(original.sliceLength(), vocabulary - first);
        const auto addRow = [&](Prediction& prediction, MatrixView logits, std::int64_t row) {
            return prediction.addSlice(std::span(logits.row(row), count), first,
                                       windows.ids[(row + 1) % tokens]);
        };
        const Workspace::Buffer expected = original.slice(first, count).logits;
        workspace.forEachRow(expected.view, [&](std::int64_t row) {
            shrinkages[row] = addRow(predictions.original[row], expected.view, row);
        });
        for (std::size_t candidate = 0; candidate < candidates.size(); ++candidate) {
            const Workspace::Buffer found = candidates[candidate].slice(first, count).logits;
            workspace.forEachRow(found.view, [&](std::int64_t row) {
                ComparedPrediction& compared = predictions.candidates[candidate][row];
                addRow(compared.own, found.view, row);
                compared.differences =
                    (compared.differences * shrinkages[row]) +
                    layerKernels().sumWeightedDifferences(expected.view.row(row), found.view.row(row),
                                                          predictions.original[row].top, count);
            });
        }
    }
    return predictions;
}

} // namespace quantloupe::inference
