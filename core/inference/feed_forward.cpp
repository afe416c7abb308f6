#include "core/inference/feed_forward.h"

#include "core/inference/row_steps.h"

#include <cmath>
#include <numeric>

namespace quantloupe::inference {
namespace {

using Indices = std::vector<std::int64_t>;

/// The places of the `count` largest scores. Of equal ones the first wins, and NaN does no harm.
Indices largestOf(std::span<const float> scores, std::int64_t count)
{
    Indices places(scores.size());
    std::iota(places.begin(), places.end(), 0);
    for (auto next = places.begin(); next != places.begin() + count; ++next) {
        const auto best =
            std::ranges::max_element(next, places.end(), {}, [&](std::int64_t at) { return scores[at]; });
        std::rotate(next, best, best + 1);
    }
    places.resize(count);
    return places;
}

/// DeepSeek ranks groups of experts by the sum of their best two, and chooses only within the best groups.
void keepBestGroups(const Routing& routing, std::span<float> ranks)
{
    const std::int64_t size = routing.experts / routing.groups;
    std::vector<float> groupRanks(routing.groups);
    for (std::int64_t group = 0; group < routing.groups; ++group) {
        const std::span<const float> members = ranks.subspan(group * size, size);
        for (const std::int64_t member : largestOf(members, std::min<std::int64_t>(size, 2)))
            groupRanks[group] += members[member];
    }
    const Indices best = largestOf(groupRanks, routing.chosenGroups);
    for (std::int64_t group = 0; group < routing.groups; ++group) {
        if (std::ranges::find(best, group) == best.end())
            std::ranges::fill(ranks.subspan(group * size, size), std::numeric_limits<float>::lowest());
    }
}

Activations softmax(Run& run, const Activations& input)
{
    Activations output = run.allocate(input.rows(), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(in, [&](std::int64_t row) {
        const LayerKernels& kernels = layerKernels();
        const float sum =
            kernels.sumPowers(in.row(row), kernels.largest(in.row(row), in.cols), out.row(row), in.cols);
        kernels.blend(out.row(row), 1 / sum, out.row(row), 0, in.cols);
    });
    run.onBackward([&run, input, output, out] {
        const MatrixView inGradient = input.gradient();
        const MatrixView outGradient = output.gradient();
        run.workspace().forEachRow(out, [&](std::int64_t row) {
            const float mean = layerKernels().dot(out.row(row), outGradient.row(row), out.cols);
            for (std::int64_t col = 0; col < out.cols; ++col)
                inGradient.row(row)[col] += out.row(row)[col] * (outGradient.row(row)[col] - mean);
        });
    });
    return output;
}

struct Choices {
    Activations shares;                  ///< What each expert's output is multiplied by, for each token.
    std::vector<Indices> tokensOfExpert; ///< In order.
};

Choices chooseExperts(Run& run, const LayerWeights& weights, const Activations& input)
{
    const Routing& routing = run.architecture().routing;
    const Activations logits = project(run, input, weights.router);
    const Activations scored =
        routing.usesSigmoid ? activate(run, Nonlinearity::Sigmoid, logits) : softmax(run, logits);
    const std::vector<float> correction = readWhole(weights.routerCorrection);

    const MatrixView scores = scored.values();
    const Activations shares(run.workspace(), run.workspace().allocateZeros(scores.rows, scores.cols));
    std::vector<Indices> chosen(scores.rows);
    std::vector<float> divisors(scores.rows, 1);
    run.workspace().forEachRow(scores, [&](std::int64_t row) {
        std::vector<float> ranks(scores.row(row), scores.row(row) + scores.cols);
        std::ranges::transform(correction, ranks, ranks.begin(), std::plus());
        if (routing.groups > 1)
            keepBestGroups(routing, ranks);
        chosen[row] = largestOf(ranks, routing.chosen);
        if (routing.normalizes) {
            divisors[row] = std::accumulate(
                chosen[row].begin(), chosen[row].end(), 1e-20F,
                [&](float sum, std::int64_t expert) { return sum + scores.row(row)[expert]; });
        }
        for (const std::int64_t expert : chosen[row])
            shares.values().row(row)[expert] = scores.row(row)[expert] / divisors[row] * routing.scale;
    });
    run.onBackward([=, &run, &routing] {
        const MatrixView scoreGradient = scored.gradient();
        const MatrixView shareGradient = shares.gradient();
        run.workspace().forEachRow(scores, [&](std::int64_t row) {
            const float* gradient = shareGradient.row(row);
            // Normalizing makes each chosen score take from the shares of all.
            const float taken =
                routing.normalizes ? layerKernels().dot(gradient, shares.values().row(row), scores.cols) : 0;
            for (const std::int64_t expert : chosen[row])
                scoreGradient.row(row)[expert] +=
                    ((gradient[expert] * routing.scale) - taken) / divisors[row];
        });
    });

    Choices choices{shares, std::vector<Indices>(routing.experts)};
    for (std::int64_t row = 0; row < scores.rows; ++row) {
        for (const std::int64_t expert : chosen[row])
            choices.tokensOfExpert[expert].push_back(row);
    }
    return choices;
}

Activations gatherTokens(Run& run, const Activations& input, const Indices& tokens)
{
    Activations output = run.allocate(std::ssize(tokens), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(
        out, [&](std::int64_t row) { std::copy_n(in.row(tokens[row]), in.cols, out.row(row)); });
    run.onBackward([=, &run] {
        const MatrixView inGradient = input.gradient();
        const MatrixView outGradient = output.gradient();
        run.workspace().forEachRow(outGradient, [&](std::int64_t row) {
            layerKernels().blend(inGradient.row(tokens[row]), 1, outGradient.row(row), 1, in.cols);
        });
    });
    return output;
}

/// Adds each row of `term` to its token's row of `sum`, times that token's value in the one column of
/// `shares`.
void addShares(Run& run, const Activations& sum, const Activations& term, const Indices& tokens,
               const Activations& shares)
{
    const MatrixView total = sum.values();
    const MatrixView rows = term.values();
    const MatrixView factors = shares.values();
    run.workspace().forEachRow(rows, [&](std::int64_t row) {
        layerKernels().blend(total.row(tokens[row]), 1, rows.row(row), *factors.row(tokens[row]), rows.cols);
    });
    run.onBackward([=, &run] {
        const MatrixView sumGradient = sum.gradient();
        const MatrixView termGradient = term.gradient();
        const MatrixView shareGradient = shares.gradient();
        run.workspace().forEachRow(rows, [&](std::int64_t row) {
            const float* gradient = sumGradient.row(tokens[row]);
            layerKernels().blend(termGradient.row(row), 1, gradient, *factors.row(tokens[row]), rows.cols);
            *shareGradient.row(tokens[row]) += layerKernels().dot(gradient, rows.row(row), rows.cols);
        });
    });
}

} // namespace

Activations runFeedForward(Run& run, const FeedForwardWeights& weights, const Activations& input,
                           const ProjectionOptions& options)
{
    const Nonlinearity kind = run.architecture().usesGelu ? Nonlinearity::GeluTanh : Nonlinearity::Silu;
    const auto projected = [&](const Weight& weight) {
        return project(run, input, weight, {options.tokens});
    };
    Activations inner;
    if (weights.gateUp) {
        const Activations both = projected(weights.gateUp);
        const std::int64_t width = both.cols() / 2;
        inner = activate(run, kind, both.columns(0, width), both.columns(width, width));
    } else if (weights.gate) {
        const Activations gates = projected(weights.gate);
        inner = activate(run, kind, gates, projected(weights.up));
    } else {
        inner = activate(run, kind, projected(weights.up));
    }
    return project(run, inner, weights.down, options);
}

Activations runExperts(Run& run, const LayerWeights& weights, const Activations& input)
{
    const Choices choices = chooseExperts(run, weights, input);
    Activations sum(run.workspace(), run.workspace().allocateZeros(input.rows(), input.cols()));
    for (std::int64_t expert = 0; expert < std::ssize(weights.experts); ++expert) {
        const Indices& tokens = choices.tokensOfExpert[expert];
        if (tokens.empty())
            continue;
        const Activations output =
            runFeedForward(run, weights.experts[expert], gatherTokens(run, input, tokens), {tokens});
        addShares(run, sum, output, tokens, choices.shares.columns(expert, 1));
    }
    if (!weights.feedForward.down)
        return sum;
    const Activations shared = runFeedForward(run, weights.feedForward, input);
    if (!weights.sharedExpertGate)
        return add(run, sum, shared);
    Indices all(input.rows());
    std::iota(all.begin(), all.end(), 0);
    addShares(run, sum, shared, all,
              activate(run, Nonlinearity::Sigmoid, project(run, input, weights.sharedExpertGate)));
    return sum;
}

} // namespace quantloupe::inference
