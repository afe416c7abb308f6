#include "core/inference/delta_rule.h"

#include "core/base/transpose.h"
#include "core/inference/projection.h"
#include "core/inference/row_steps.h"

#include <cmath>

namespace quantloupe::inference {
namespace {

void addProducts(float* sums, const float* left, const float* right, std::int64_t count)
{
    for (std::int64_t i = 0; i < count; ++i)
        sums[i] += left[i] * right[i];
}

/// Each channel becomes a weighted sum of its last few values in the window.
Activations convolve(Run& run, const Activations& input, const Tensor& weight)
{
    const std::int64_t context = run.options().context;
    const std::int64_t span = run.architecture().deltaRule.convolution;
    const std::int64_t channels = input.cols();
    // A row for each token of the span. The last is for the current token.
    std::vector<float> taps(span * channels);
    transposeInto(readWhole(&weight).data(), {channels, span}, taps.data());

    Activations output(run.workspace(), run.workspace().allocateZeros(input.rows(), channels));
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(out, [&](std::int64_t row) {
        for (std::int64_t back = 0; back < span && back <= row % context; ++back)
            addProducts(out.row(row), in.row(row - back), &taps[(span - 1 - back) * channels], channels);
    });
    run.onBackward([=, &run] {
        const MatrixView inGradient = input.gradient();
        const MatrixView outGradient = output.gradient();
        run.workspace().forEachRow(inGradient, [&](std::int64_t row) {
            for (std::int64_t ahead = 0; ahead < span && (row % context) + ahead < context; ++ahead)
                addProducts(inGradient.row(row), outGradient.row(row + ahead),
                            &taps[(span - 1 - ahead) * channels], channels);
        });
    });
    return output;
}

std::vector<float> decayRatesOf(const DeltaRuleWeights& weights)
{
    const bool isNegated = weights.negatedRate != nullptr;
    std::vector<float> rates = readWhole(isNegated ? weights.negatedRate : weights.logRate);
    for (float& rate : rates)
        rate = isNegated ? -rate : std::exp(rate);
    return rates;
}

/// The share of its state that each head keeps at each token: exp(-rate * softplus(input + bias)).
Activations decayOf(Run& run, const Activations& input, const DeltaRuleWeights& weights)
{
    const std::vector<float> biases = readWhole(weights.decayBias);
    const std::vector<float> rates = decayRatesOf(weights);

    Activations output = run.allocate(input.rows(), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(in, [&](std::int64_t row) {
        for (std::int64_t head = 0; head < in.cols; ++head) {
            const float x = in.row(row)[head] + biases[head];
            out.row(row)[head] =
                std::exp(-rates[head] * (std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x)))));
        }
    });
    run.onBackward([=, &run] {
        const MatrixView inGradient = input.gradient();
        const MatrixView outGradient = output.gradient();
        run.workspace().forEachRow(in, [&](std::int64_t row) {
            for (std::int64_t head = 0; head < in.cols; ++head) {
                const float sigmoid = 1 / (1 + std::exp(-in.row(row)[head] - biases[head]));
                inGradient.row(row)[head] -=
                    outGradient.row(row)[head] * out.row(row)[head] * rates[head] * sigmoid;
            }
        });
    });
    return output;
}

/// The inputs and the output of the rule, or their gradients.
struct DeltaViews {
    MatrixView queries;
    MatrixView keys;
    MatrixView values;
    MatrixView strengths;
    MatrixView decays;
    MatrixView outputs;
};

/// A head remembers a vector for each channel of its values. At each token, that state decays, and then moves
/// towards giving the token's value for the token's key. The output is what it gives for the query. Channels
/// do not affect each other, so each goes through the window on its own.
class DeltaHead {
public:
    static std::int64_t scratchFloats(std::int64_t context, std::int64_t keySize)
    {
        return (((3 * context) + 2) * keySize) + context;
    }

    DeltaHead(const DeltaViews& head, float* scratch)
        : m_head(head), m_tokens(head.keys.rows), m_size(head.keys.cols),
          m_states{scratch + (2 * m_tokens * m_size), m_tokens + 2, m_size, m_size},
          m_misses(m_states.row(m_states.rows))
    {
        // They are read once for each channel. Dense rows stay in the cache, where widely spaced ones would
        // not.
        for (MatrixView* view : {&m_head.queries, &m_head.keys}) {
            for (std::int64_t token = 0; token < m_tokens; ++token)
                std::copy_n(view->row(token), m_size, scratch + (token * m_size));
            *view = {scratch, m_tokens, m_size, m_size};
            scratch += m_tokens * m_size;
        }
    }

    void forward(std::int64_t channel) const
    {
        float* const state = m_states.row(0);
        std::fill_n(state, m_size, 0.0F);
        for (std::int64_t token = 0; token < m_tokens; ++token) {
            update(state, token, channel);
            m_head.outputs.row(token)[channel] = m_kernels.dot(state, m_head.queries.row(token), m_size);
        }
    }

    void backward(std::int64_t channel, const DeltaViews& gradients) const
    {
        // Row t is the state before token t, and the last row is the state's gradient.
        std::fill_n(m_states.row(0), m_size, 0.0F);
        for (std::int64_t token = 0; token < m_tokens; ++token) {
            std::copy_n(m_states.row(token), m_size, m_states.row(token + 1));
            m_misses[token] = update(m_states.row(token + 1), token, channel);
        }
        float* const stateGradient = m_states.row(m_tokens + 1);
        std::fill_n(stateGradient, m_size, 0.0F);
        for (std::int64_t token = m_tokens - 1; token >= 0; --token) {
            const float* key = m_head.keys.row(token);
            const float strength = *m_head.strengths.row(token);
            const float outputGradient = gradients.outputs.row(token)[channel];
            m_kernels.blend(gradients.queries.row(token), 1, m_states.row(token + 1), outputGradient, m_size);
            const float nextDecay = token + 1 < m_tokens ? *m_head.decays.row(token + 1) : 0;
            m_kernels.blend(stateGradient, nextDecay, m_head.queries.row(token), outputGradient, m_size);

            const float stepGradient = m_kernels.dot(stateGradient, key, m_size);
            const float missGradient = stepGradient * strength;
            *gradients.strengths.row(token) += stepGradient * m_misses[token];
            gradients.values.row(token)[channel] += missGradient;
            float* const keyGradient = gradients.keys.row(token);
            m_kernels.blend(keyGradient, 1, stateGradient, strength * m_misses[token], m_size);
            m_kernels.blend(keyGradient, 1, m_states.row(token), -missGradient * *m_head.decays.row(token),
                            m_size);

            // From here on, it is the gradient of the decayed state.
            m_kernels.blend(stateGradient, 1, key, -missGradient, m_size);
            *gradients.decays.row(token) += m_kernels.dot(stateGradient, m_states.row(token), m_size);
        }
    }

private:
    /// Returns by how much the decayed state missed the token's value.
    float update(float* state, std::int64_t token, std::int64_t channel) const
    {
        const float* key = m_head.keys.row(token);
        const float decay = *m_head.decays.row(token);
        const float miss = m_head.values.row(token)[channel] - (decay * m_kernels.dot(state, key, m_size));
        m_kernels.blend(state, decay, key, *m_head.strengths.row(token) * miss, m_size);
        return miss;
    }

    const LayerKernels& m_kernels = layerKernels();
    DeltaViews m_head;
    std::int64_t m_tokens;
    std::int64_t m_size;
    MatrixView m_states;
    float* m_misses;
};

/// Goes backward if there are `gradients`. The heads that share keys add to the same ones, so they are one
/// task.
void runDeltaHeads(const Run& run, const DeltaViews& all, const DeltaViews* gradients)
{
    const DeltaRuleSizes& sizes = run.architecture().deltaRule;
    const std::int64_t context = run.options().context;
    const std::int64_t sharing = sizes.valueHeads / sizes.keyHeads;
    run.workspace().forEachTask(all.keys.rows / context * sizes.keyHeads, [&](std::int64_t task, int thread) {
        const std::int64_t keyHead = task % sizes.keyHeads;
        const auto part = [&](MatrixView matrix, std::int64_t index, std::int64_t size) {
            return matrix.rowRange(task / sizes.keyHeads * context, context).colRange(index * size, size);
        };
        const auto viewsOf = [&](const DeltaViews& views, std::int64_t head) {
            return DeltaViews{part(views.queries, keyHead, sizes.keySize),
                              part(views.keys, keyHead, sizes.keySize),
                              part(views.values, head, sizes.valueSize),
                              part(views.strengths, head, 1),
                              part(views.decays, head, 1),
                              part(views.outputs, head, sizes.valueSize)};
        };
        float* const scratch =
            run.workspace().scratch(thread, DeltaHead::scratchFloats(context, sizes.keySize));
        for (std::int64_t member = 0; member < sharing; ++member) {
            const std::int64_t index = sizes.takesKeyHeadsInTurn ? (member * sizes.keyHeads) + keyHead
                                                                 : (keyHead * sharing) + member;
            const DeltaHead head(viewsOf(all, index), scratch);
            for (std::int64_t channel = 0; channel < sizes.valueSize; ++channel) {
                if (gradients != nullptr)
                    head.backward(channel, viewsOf(*gradients, index));
                else
                    head.forward(channel);
            }
        }
    });
}

/// Scales each head to the given length.
Activations withLength(Run& run, const Activations& input, float length)
{
    const auto size = static_cast<float>(run.architecture().deltaRule.keySize);
    // transformers adds 1e-6 to the sum of the squares, and a norm adds its epsilon to their mean.
    const NormValues norm{.gains =
                              std::vector(run.architecture().deltaRule.keySize, length / std::sqrt(size)),
                          .epsilon = 1e-6F / size};
    return normalize(run, input, norm);
}

} // namespace

Activations runDeltaRule(Run& run, const DeltaRuleWeights& weights, const Activations& input)
{
    const DeltaRuleSizes& sizes = run.architecture().deltaRule;
    const std::int64_t keyCols = sizes.keyHeads * sizes.keySize;
    const Activations mixed =
        activate(run, run.architecture().usesGelu ? Nonlinearity::GeluTanh : Nonlinearity::Silu,
                 convolve(run, project(run, input, weights.queryKeyValue), *weights.convolution));
    const Activations queries =
        withLength(run, mixed.columns(0, keyCols), 1 / std::sqrt(static_cast<float>(sizes.keySize)));
    const Activations keys = withLength(run, mixed.columns(keyCols, keyCols), 1);
    const Activations values = mixed.columns(2 * keyCols, mixed.cols() - (2 * keyCols));
    const Activations strengths = activate(run, Nonlinearity::Sigmoid, project(run, input, weights.strength));
    const Activations decays = decayOf(run, project(run, input, weights.decay), weights);

    const Activations recalled = run.allocate(values.rows(), values.cols());
    const auto viewsBy = [=](MatrixView (Activations::*view)() const) {
        return DeltaViews{(queries.*view)(),   (keys.*view)(),   (values.*view)(),
                          (strengths.*view)(), (decays.*view)(), (recalled.*view)()};
    };
    runDeltaHeads(run, viewsBy(&Activations::values), nullptr);
    run.onBackward([&run, viewsBy] {
        const DeltaViews gradients = viewsBy(&Activations::gradient);
        runDeltaHeads(run, viewsBy(&Activations::values), &gradients);
    });

    const Activations gates = project(run, input, weights.gate);
    return project(run, activate(run, Nonlinearity::Silu, gates, normalize(run, recalled, weights.norm)),
                   weights.output);
}

} // namespace quantloupe::inference
