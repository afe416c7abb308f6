#include "core/inference/row_steps.h"

#include <cmath>
#include <numeric>

namespace quantloupe::inference {
namespace {

/// A norm turns x into (x - mean) * factor, before its gains.
struct NormScaling {
    float mean = 0;
    float factor = 1;
};

/// Also puts the normalized values into `out`.
NormScaling standardize(const NormValues& norm, const float* in, float* out)
{
    const auto size = std::ssize(norm.gains);
    NormScaling scaling;
    if (norm.centers)
        scaling.mean = static_cast<float>(std::reduce(in, in + size, 0.0) / static_cast<double>(size));
    for (std::int64_t i = 0; i < size; ++i)
        out[i] = in[i] - scaling.mean;
    const float squares = layerKernels().dot(out, out, size);
    // Squares that overflow must not turn the values into zeros unnoticed.
    scaling.factor =
        std::isinf(squares) ? squares : 1 / std::sqrt((squares / static_cast<float>(size)) + norm.epsilon);
    for (std::int64_t i = 0; i < size; ++i)
        out[i] *= scaling.factor;
    return scaling;
}

void applyNorm(const NormValues& norm, const float* in, float* out)
{
    standardize(norm, in, out);
    std::ranges::transform(norm.gains, std::span(out, norm.gains.size()), out, std::multiplies());
    std::ranges::transform(norm.biases, std::span(out, norm.biases.size()), out, std::plus());
}

/// `scratch` has room for one norm. This overwrites `outGradient`, which nothing needs afterwards.
void addNormGradient(const NormValues& norm, const float* in, float* outGradient, float* inGradient,
                     float* scratch)
{
    const auto size = std::ssize(norm.gains);
    const NormScaling scaling = standardize(norm, in, scratch);
    std::ranges::transform(norm.gains, std::span(outGradient, size), outGradient, std::multiplies());
    // A change along the normalized values, or of their mean, is undone by the norm.
    const float along = layerKernels().dot(outGradient, scratch, size) / static_cast<float>(size);
    const double mean =
        norm.centers ? std::reduce(outGradient, outGradient + size, 0.0) / static_cast<double>(size) : 0;
    for (std::int64_t i = 0; i < size; ++i)
        inGradient[i] += (outGradient[i] - static_cast<float>(mean) - (scratch[i] * along)) * scaling.factor;
}

/// The cosines and sines of each position's angles, times the magnitude.
struct RopeTable {
    RopeTable(const Rope& rope, std::int64_t context)
        : pairs(rope.size() / 2), isInterleaved(rope.isInterleaved)
    {
        for (std::int64_t position = 0; position < context; ++position) {
            for (const float frequency : rope.frequenciesFor(context)) {
                const float angle = static_cast<float>(position) * frequency;
                cosines.push_back(std::cos(angle) * rope.magnitude);
                sines.push_back(std::sin(angle) * rope.magnitude);
            }
        }
    }

    /// In place. A `direction` of -1 turns back, which is how gradients pass.
    void turn(float* channels, std::int64_t position, float direction) const
    {
        const float* cosine = &cosines[position * pairs];
        const float* sine = &sines[position * pairs];
        const auto turnPair = [&](std::int64_t pair, float& first, float& second) {
            const float turned = (first * cosine[pair]) - (second * sine[pair] * direction);
            second = (second * cosine[pair]) + (first * sine[pair] * direction);
            first = turned;
        };
        for (std::int64_t pair = 0; pair < pairs && isInterleaved; ++pair)
            turnPair(pair, channels[2 * pair], channels[(2 * pair) + 1]);
        for (std::int64_t pair = 0; pair < pairs && !isInterleaved; ++pair)
            turnPair(pair, channels[pair], channels[pairs + pair]);
    }

    std::int64_t pairs;
    bool isInterleaved;
    std::vector<float> cosines;
    std::vector<float> sines;
};

void addRows(const Workspace& workspace, MatrixView sum, MatrixView term)
{
    workspace.forEachRow(
        sum, [&](std::int64_t row) { layerKernels().blend(sum.row(row), 1, term.row(row), 1, sum.cols); });
}

} // namespace

Activations normalize(Run& run, const Activations& input, const NormValues& norm)
{
    Activations output = run.allocate(input.rows(), input.cols());
    const auto size = std::ssize(norm.gains);
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(in, [&](std::int64_t row) {
        for (std::int64_t col = 0; col < in.cols; col += size)
            applyNorm(norm, in.row(row) + col, out.row(row) + col);
    });
    run.onBackward([&run, input, output, norm, size, in, out] {
        const MatrixView inGradient = input.gradient();
        const MatrixView outGradient = output.gradient();
        // The steps that used the output are done, so its memory serves as scratch.
        run.workspace().forEachRow(in, [&](std::int64_t row) {
            for (std::int64_t col = 0; col < in.cols; col += size)
                addNormGradient(norm, in.row(row) + col, outGradient.row(row) + col,
                                inGradient.row(row) + col, out.row(row));
        });
    });
    return output;
}

Activations normalize(Run& run, const Activations& input, const NormWeights& weights,
                      std::optional<float> epsilon)
{
    NormValues norm{readWhole(weights.gain), readWhole(weights.bias),
                    epsilon.value_or(run.architecture().normEpsilon), run.architecture().normsCenter};
    for (float& gain : norm.gains)
        gain += weights.gainOffset;
    return normalize(run, input, norm);
}

Activations rotate(Run& run, const Activations& input, const Rope& rope, std::int64_t headSize,
                   std::int64_t firstChannel)
{
    const std::int64_t context = run.options().context;
    const auto turnRow = [=, table = std::make_shared<const RopeTable>(rope, context)](
                             MatrixView matrix, std::int64_t row, float direction) {
        for (std::int64_t col = firstChannel; col < matrix.cols; col += headSize)
            table->turn(matrix.row(row) + col, row % context, direction);
    };
    Activations output = run.allocate(input.rows(), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(in, [&](std::int64_t row) {
        std::copy_n(in.row(row), in.cols, out.row(row));
        turnRow(out, row, 1);
    });
    run.onBackward([&run, input, output, turnRow] {
        const MatrixView outGradient = output.gradient();
        run.workspace().forEachRow(outGradient, [&](std::int64_t row) { turnRow(outGradient, row, -1); });
        addRows(run.workspace(), input.gradient(), outGradient);
    });
    return output;
}

Activations activate(Run& run, Nonlinearity kind, const Activations& input, const Activations& factors)
{
    Activations output = run.allocate(input.rows(), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = output.values();
    // The rows of an empty view are null.
    const MatrixView by = factors ? factors.values() : MatrixView();
    run.workspace().forEachRow(in, [&](std::int64_t row) {
        layerKernels().activate(kind, in.row(row), by.row(row), out.row(row), in.cols);
    });
    run.onBackward([&run, kind, input, factors, output, in, by] {
        const MatrixView outGradient = output.gradient();
        const MatrixView inGradient = input.gradient();
        const MatrixView byGradient = factors ? factors.gradient() : MatrixView();
        run.workspace().forEachRow(in, [&](std::int64_t row) {
            layerKernels().activateBackward(kind, in.row(row), by.row(row), outGradient.row(row),
                                            inGradient.row(row), byGradient.row(row), in.cols);
        });
    });
    return output;
}

Activations add(Run& run, const Activations& left, const Activations& right)
{
    Activations output = run.allocate(left.rows(), left.cols());
    const MatrixView first = left.values();
    const MatrixView second = right.values();
    const MatrixView out = output.values();
    run.workspace().forEachRow(out, [&](std::int64_t row) {
        std::transform(first.row(row), first.row(row) + out.cols, second.row(row), out.row(row), std::plus());
    });
    run.onBackward([&run, left, right, output] {
        addRows(run.workspace(), left.gradient(), output.gradient());
        addRows(run.workspace(), right.gradient(), output.gradient());
    });
    return output;
}

Activations join(Run& run, const std::vector<Activations>& parts)
{
    std::int64_t cols = 0;
    for (const Activations& part : parts)
        cols += part.cols();
    Activations output = run.allocate(parts.front().rows(), cols);
    const MatrixView out = output.values();
    run.workspace().forEachRow(out, [&](std::int64_t row) {
        float* next = out.row(row);
        for (const Activations& part : parts)
            next = std::copy_n(part.values().row(row), part.cols(), next);
    });
    run.onBackward([&run, parts, output] {
        for (std::int64_t col = 0; const Activations& part : parts) {
            addRows(run.workspace(), part.gradient(), output.gradient().colRange(col, part.cols()));
            col += part.cols();
        }
    });
    return output;
}

} // namespace quantloupe::inference
