#include "core/inference/layers.h"

#include "core/inference/attention.h"
#include "core/inference/delta_rule.h"
#include "core/inference/feed_forward.h"
#include "core/inference/row_steps.h"

#include <atomic>
#include <cmath>

namespace quantloupe::inference {
namespace {

/// Adds to each token's state its row of the table, times `scale`. Only the slabs that are needed are read.
void addTableRows(Workspace& workspace, const RunnableModel& model, const Weight& table,
                  std::span<const TokenId> rows, float scale, MatrixView state)
{
    const std::int64_t step = slabRowsOf(table);
    std::map<std::int64_t, std::vector<std::int64_t>> tokensOfSlab;
    for (std::int64_t token = 0; token < state.rows; ++token)
        tokensOfSlab[rows[token] / step * step].push_back(token);
    for (const auto& [first, tokens] : tokensOfSlab) {
        const Workspace::Buffer slab =
            readSlab(workspace, model, table, first, std::min(step, table.extent().rows - first));
        for (const std::int64_t token : tokens)
            layerKernels().blend(state.row(token), 1, slab.view.row(rows[token] - first), scale, state.cols);
    }
}

} // namespace

Workspace::Buffer embed(Workspace& workspace, const RunnableModel& model, const TokenWindows& windows)
{
    const ModelWeights& weights = *model.weights;
    Workspace::Buffer state = workspace.allocateZeros(std::ssize(windows.ids), weights.architecture.hidden);
    addTableRows(workspace, model, weights.embedding, windows.ids, weights.architecture.embeddingScale,
                 state.view);
    if (weights.positions) {
        std::vector<TokenId> positions(windows.ids.size());
        for (std::int64_t token = 0; token < state.view.rows; ++token)
            positions[token] = static_cast<TokenId>(token % windows.context);
        addTableRows(workspace, model, weights.positions, positions, 1, state.view);
    }
    return state;
}

std::int64_t tokensInBatch(const Architecture& model, std::int64_t context, std::int64_t floats)
{
    // An expert sees only a few of the tokens, so it takes more of them to pay for its decoding.
    const std::int64_t leastTokens = model.routing.experts > 0 ? 8192 : 2048;
    const std::int64_t widest = std::max({model.hidden, model.feedForward, model.heads * model.headSize});
    return std::max<std::int64_t>(std::max(leastTokens, floats / widest) / context, 1) * context;
}

Activations runLayer(Run& run, std::int64_t layer, const Activations& input)
{
    const LayerDesign& design = run.architecture().layers[layer];
    const LayerWeights& weights = run.model().weights->layers[layer];
    const bool normsBranches = run.architecture().normsBranches;

    Activations branch = normalize(run, input, weights.mixerNorm);
    branch = design.mixer == Mixer::DeltaRule ? runDeltaRule(run, weights.deltaRule, branch)
                                              : runAttention(run, layer, branch);
    const Activations mixed =
        add(run, input, normsBranches ? normalize(run, branch, weights.afterMixerNorm) : branch);

    branch = normalize(run, mixed, weights.feedForwardNorm);
    const ProjectionOptions last{.skipsOutput = run.options().keepsTape && !normsBranches};
    branch = design.hasExperts ? runExperts(run, weights, branch)
                               : runFeedForward(run, weights.feedForward, branch, last);
    return add(run, mixed, normsBranches ? normalize(run, branch, weights.afterFeedForwardNorm) : branch);
}

void advanceState(Workspace& workspace, const RunnableModel& model, std::int64_t layer, MatrixView state,
                  std::int64_t context, ProductObserver* observer)
{
    constexpr std::int64_t widestFloats = std::int64_t{1} << 25;
    const std::int64_t step = tokensInBatch(model.weights->architecture, context, widestFloats);
    for (std::int64_t first = 0; first < state.rows; first += step) {
        const MatrixView batch = state.rowRange(first, std::min(step, state.rows - first));
        Run run(workspace, model, {.context = context, .firstToken = first, .observer = observer});
        const Activations output = runLayer(run, layer, {workspace, batch});
        workspace.forEachRow(batch, [&](std::int64_t row) {
            std::copy_n(output.values().row(row), batch.cols, batch.row(row));
        });
        workspace.advance(model.weights->workOfLayer(layer) * batch.rows);
    }
}

bool isFiniteState(const Workspace& workspace, MatrixView state)
{
    std::atomic<bool> isFinite = true;
    workspace.forEachRow(state, [&](std::int64_t row) {
        // Squares that overflow count too, since the next norm cannot be computed from them.
        if (!std::isfinite(layerKernels().dot(state.row(row), state.row(row), state.cols)))
            isFinite = false;
    });
    return isFinite;
}

} // namespace quantloupe::inference
