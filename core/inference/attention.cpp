#include "core/inference/attention.h"

#include "core/inference/projection.h"
#include "core/inference/row_steps.h"
#include "core/inference/runtime_rounding.h"

namespace quantloupe::inference {
namespace {

/// Queries are taken so many at a time, which bounds the scores in memory and skips most of the masked ones.
constexpr std::int64_t queriesInBlock = 64;

/// One head's part of one window.
struct HeadViews {
    MatrixView queries;
    MatrixView keys;
    MatrixView values;
    MatrixView outputs;
};

/// A block of queries, and the keys that any of them sees.
class AttentionBlock {
public:
    AttentionBlock(const LayerDesign& design, std::int64_t firstQuery, std::int64_t context)
        : m_design(design), m_firstQuery(firstQuery),
          m_queries(std::min(queriesInBlock, context - firstQuery)), m_firstKey(firstKeyOf(firstQuery)),
          m_keys(firstQuery + m_queries - m_firstKey)
    {
    }

    void forward(const HeadViews& head, float* scratch) const
    {
        multiplyMatrices(weigh(head, scratch), keyRows(head.values), queryRows(head.outputs));
    }

    /// Adds to the gradients of queries, keys and values. `scratch` has room for two blocks of scores.
    void backward(const HeadViews& head, const HeadViews& gradients, float* scratch) const
    {
        const MatrixView weights = weigh(head, scratch);
        const MatrixView outputGradient = queryRows(gradients.outputs);
        multiplyMatrices(transposed(weights), outputGradient, keyRows(gradients.values), ProductMode::Add);

        const MatrixView scoreGradient{scratch + (m_queries * m_keys), m_queries, m_keys, m_keys};
        multiplyMatrices(outputGradient, transposed(keyRows(head.values)), scoreGradient);
        for (std::int64_t row = 0; row < m_queries; ++row) {
            const float* weight = weights.row(row);
            float* gradient = scoreGradient.row(row);
            const float mean = layerKernels().dot(weight, gradient, m_keys);
            for (std::int64_t key = 0; key < m_keys; ++key)
                gradient[key] = weight[key] * (gradient[key] - mean);
        }
        const float scale = m_design.attentionScale;
        multiplyMatrices(scoreGradient, keyRows(head.keys), queryRows(gradients.queries), ProductMode::Add,
                         scale);
        multiplyMatrices(transposed(scoreGradient), queryRows(head.queries), keyRows(gradients.keys),
                         ProductMode::Add, scale);
    }

private:
    std::int64_t firstKeyOf(std::int64_t query) const
    {
        return m_design.slidingWindow > 0 ? std::max<std::int64_t>(query + 1 - m_design.slidingWindow, 0) : 0;
    }
    MatrixView queryRows(MatrixView window) const { return window.rowRange(m_firstQuery, m_queries); }
    MatrixView keyRows(MatrixView window) const { return window.rowRange(m_firstKey, m_keys); }

    /// The softmax of the scores, with zeros for the keys that a query does not see.
    MatrixView weigh(const HeadViews& head, float* scratch) const
    {
        const LayerKernels& kernels = layerKernels();
        const MatrixView weights{scratch, m_queries, m_keys, m_keys};
        multiplyMatrices(queryRows(head.queries), transposed(keyRows(head.keys)), weights,
                         ProductMode::Overwrite, m_design.attentionScale);
        for (std::int64_t row = 0; row < m_queries; ++row) {
            const std::int64_t query = m_firstQuery + row;
            float* const seen = weights.row(row) + (firstKeyOf(query) - m_firstKey);
            const std::int64_t count = query + 1 - firstKeyOf(query);
            const float sum = kernels.sumPowers(seen, kernels.largest(seen, count), seen, count);
            kernels.blend(seen, 1 / sum, seen, 0, count);
            std::fill(weights.row(row), seen, 0.0F);
            std::fill(seen + count, weights.row(row) + m_keys, 0.0F);
        }
        return weights;
    }

    const LayerDesign& m_design;
    std::int64_t m_firstQuery;
    std::int64_t m_queries;
    std::int64_t m_firstKey;
    std::int64_t m_keys;
};

HeadViews headOf(const Run& run, const HeadViews& all, std::int64_t window, std::int64_t head)
{
    const Architecture& model = run.architecture();
    const std::int64_t context = run.options().context;
    const auto part = [&](MatrixView matrix, std::int64_t index, std::int64_t count) {
        const std::int64_t size = matrix.cols / count;
        return matrix.rowRange(window * context, context).colRange(index * size, size);
    };
    const std::int64_t keyHead = head / (model.heads / model.keyValueHeads);
    return {part(all.queries, head, model.heads), part(all.keys, keyHead, model.keyValueHeads),
            part(all.values, keyHead, model.keyValueHeads), part(all.outputs, head, model.heads)};
}

Activations attend(Run& run, const LayerDesign& design, const Activations& queries, const Activations& keys,
                   const Activations& values)
{
    const std::int64_t heads = run.architecture().heads;
    const std::int64_t keyHeads = run.architecture().keyValueHeads;
    const std::int64_t context = run.options().context;
    const std::int64_t windows = queries.rows() / context;
    Activations output = run.allocate(queries.rows(), values.cols() / keyHeads * heads);
    const HeadViews all{queries.values(), keys.values(), values.values(), output.values()};
    run.workspace().forEachTask(windows * heads, [&](std::int64_t task, int thread) {
        const HeadViews head = headOf(run, all, task / heads, task % heads);
        float* const scratch = run.workspace().scratch(thread, queriesInBlock * context);
        for (std::int64_t first = 0; first < context; first += queriesInBlock)
            AttentionBlock(design, first, context).forward(head, scratch);
    });
    run.onBackward([=, &run, &design] {
        const HeadViews gradients{queries.gradient(), keys.gradient(), values.gradient(), output.gradient()};
        // The heads that share keys add to the same gradients, so one task takes them all.
        const std::int64_t sharing = heads / keyHeads;
        run.workspace().forEachTask(windows * keyHeads, [&](std::int64_t task, int thread) {
            float* const scratch = run.workspace().scratch(thread, 2 * queriesInBlock * context);
            for (std::int64_t member = 0; member < sharing; ++member) {
                const std::int64_t head = (task % keyHeads * sharing) + member;
                for (std::int64_t first = 0; first < context; first += queriesInBlock) {
                    AttentionBlock(design, first, context)
                        .backward(headOf(run, all, task / keyHeads, head),
                                  headOf(run, gradients, task / keyHeads, head), scratch);
                }
            }
        });
    });
    return output;
}

void roundAsCached(const Run& run, std::int64_t layer, RuntimeRounding::Cached kind,
                   const Activations& cached)
{
    if (RuntimeRounding* rounding = run.model().rounding; rounding != nullptr && rounding->roundsCache())
        rounding->roundCache(layer, kind, cached.values(), run.options().context,
                             run.workspace().execution());
}

/// `count` channels from `first` on, of each head.
Activations channelsOfHeads(Run& run, const Activations& input, std::int64_t first, std::int64_t count)
{
    std::vector<Activations> parts;
    for (std::int64_t col = first; col < input.cols(); col += input.cols() / run.architecture().heads)
        parts.push_back(input.columns(col, count));
    return join(run, parts);
}

Activations runUsualAttention(Run& run, std::int64_t layer, const Activations& input)
{
    const Architecture& model = run.architecture();
    const LayerDesign& design = model.layers[layer];
    const AttentionWeights& weights = run.model().weights->layers[layer].attention;
    Activations queries;
    Activations keys;
    Activations values;
    if (weights.queryKeyValue) {
        const Activations fused = project(run, input, weights.queryKeyValue);
        const std::int64_t keyCols = model.keyValueHeads * model.headSize;
        queries = fused.columns(0, fused.cols() - (2 * keyCols));
        keys = fused.columns(queries.cols(), keyCols);
        values = fused.columns(queries.cols() + keyCols, keyCols);
    } else {
        queries = project(run, input, weights.query);
        keys = project(run, input, weights.key);
        values = project(run, input, weights.value);
    }
    Activations gates;
    if (model.gatesAttention) {
        gates = channelsOfHeads(run, queries, model.headSize, model.headSize);
        queries = channelsOfHeads(run, queries, 0, model.headSize);
    }
    if (model.normsHeads) {
        queries = normalize(run, queries, weights.queryNorm);
        keys = normalize(run, keys, weights.keyNorm);
    }
    if (!model.learnsPositions) {
        const Rope& rope = design.usesLocalRope ? model.localRope : model.rope;
        queries = rotate(run, queries, rope, model.headSize);
        keys = rotate(run, keys, rope, model.headSize);
    }
    roundAsCached(run, layer, RuntimeRounding::Cached::Keys, keys);
    roundAsCached(run, layer, RuntimeRounding::Cached::Values, values);
    const Activations attended = attend(run, design, queries, keys, values);
    return project(run, gates ? activate(run, Nonlinearity::Sigmoid, gates, attended) : attended,
                   weights.output);
}

Activations runLatentAttention(Run& run, std::int64_t layer, const Activations& input)
{
    const Architecture& model = run.architecture();
    const float innerEpsilon = model.latent.normEpsilon;
    const AttentionWeights& weights = run.model().weights->layers[layer].attention;
    const std::int64_t rank = model.latent.keyValueRank;
    const std::int64_t plainSize = model.latent.plainKeySize;
    const std::int64_t rotatedSize = model.rope.size();

    const Activations queryInput = weights.queryDown ? normalize(run, project(run, input, weights.queryDown),
                                                                 weights.queryDownNorm, innerEpsilon)
                                                     : input;
    const Activations queries =
        rotate(run, project(run, queryInput, weights.query), model.rope, model.headSize, plainSize);

    // Runtimes cache the short vector, with the rotated key that all heads share.
    const Activations down = project(run, input, weights.keyValueDown);
    const Activations cached =
        join(run, {normalize(run, down.columns(0, rank), weights.keyValueDownNorm, innerEpsilon),
                   rotate(run, down.columns(rank, rotatedSize), model.rope, rotatedSize)});
    roundAsCached(run, layer, RuntimeRounding::Cached::Keys, cached);

    const Activations up = project(run, cached.columns(0, rank), weights.keyValueUp);
    std::vector<Activations> keyParts;
    for (std::int64_t col = 0; col < up.cols(); col += plainSize + model.latent.valueSize)
        keyParts.insert(keyParts.end(), {up.columns(col, plainSize), cached.columns(rank, rotatedSize)});
    const Activations keys = join(run, keyParts);
    const Activations values = channelsOfHeads(run, up, plainSize, model.latent.valueSize);
    return project(run, attend(run, model.layers[layer], queries, keys, values), weights.output);
}

} // namespace

Activations runAttention(Run& run, std::int64_t layer, const Activations& input)
{
    const bool isLatent = run.architecture().layers[layer].mixer == Mixer::LatentAttention;
    return isLatent ? runLatentAttention(run, layer, input) : runUsualAttention(run, layer, input);
}

} // namespace quantloupe::inference
