#include "core/inference/importance_writer.h"

#include "core/base/error.h"
#include "core/compute/matrix_product.h"
#include "core/containers/safetensors.h"

#include <cmath>
#include <numeric>

namespace quantloupe::inference {
namespace {

using Sums = ImportanceWriter::Sums;

double totalOfSums(const std::vector<double>& sums)
{
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void addScaledSums(std::vector<double>& sums, const std::vector<double>& terms, double factor)
{
    sums.resize(terms.size());
    for (std::size_t i = 0; i < terms.size(); ++i)
        sums[i] += terms[i] * factor;
}

/// A tied matrix has the importance of both its uses. That is a sum of two products of rows and columns, but
/// a file holds one. The one here gives each row, and each column, the same total as the sum does.
Sums combinedUses(const Sums& first, const Sums& second)
{
    const double total = (totalOfSums(first.rows) * totalOfSums(first.cols)) +
                         (totalOfSums(second.rows) * totalOfSums(second.cols));
    // The columns keep the size that the second use gives them.
    const double colTotal = totalOfSums(second.cols);
    if (total == 0 || colTotal == 0)
        return first;
    Sums both{.tokens = second.tokens};
    for (const Sums* use : {&first, &second}) {
        addScaledSums(both.cols, use->cols, totalOfSums(use->rows) * colTotal / total);
        addScaledSums(both.rows, use->rows, totalOfSums(use->cols) / colTotal);
    }
    return both;
}

std::vector<const Tensor*> tensorsWithImportance(const ModelWeights& model)
{
    std::vector<const Tensor*> tensors{model.embedding.tensor};
    if (model.positions)
        tensors.push_back(model.positions.tensor);
    for (const LayerWeights& layer : model.layers) {
        for (const std::vector<const Weight*>& group : layer.groups()) {
            for (const Weight* weight : group) {
                if (weight->matrix == 0)
                    tensors.push_back(weight->tensor);
            }
        }
    }
    if (model.head.tensor != model.embedding.tensor)
        tensors.push_back(model.head.tensor);
    // No tensor of the checkpoint has the rows and columns of these.
    for (const auto& joined : model.joined)
        std::erase(tensors, joined.get());
    return tensors;
}

} // namespace

void addColumnSquares(const Workspace& workspace, MatrixView values, double* sums)
{
    constexpr std::int64_t colsInTask = 128;
    workspace.forEachTask(ceilDiv(values.cols, colsInTask), [&](std::int64_t task, int) {
        const std::int64_t first = task * colsInTask;
        const std::int64_t count = std::min(colsInTask, values.cols - first);
        std::array<double, colsInTask> own{};
        for (std::int64_t row = 0; row < values.rows; ++row) {
            const float* value = values.row(row) + first;
            for (std::int64_t col = 0; col < count; ++col)
                own[col] += static_cast<double>(value[col]) * value[col];
        }
        std::transform(own.begin(), own.begin() + count, sums + first, sums + first, std::plus());
    });
}

ImportanceWriter::ImportanceWriter(const Workspace& workspace, const ModelWeights& model,
                                   const TokenWindows& windows, const OutputFile& file, bool withFeedback)
    : m_workspace(workspace), m_model(model), m_windows(windows), m_file(file)
{
    const std::vector<const Tensor*> tensors = tensorsWithImportance(model);
    std::vector<StoredTensor> arrays;
    for (const Tensor* tensor : tensors) {
        const TensorInfo& info = tensor->info();
        const auto shapeOf = [&](std::int64_t length) {
            return info.role.isStack ? Shape{info.matrices(), length} : Shape{length};
        };
        arrays.push_back({info.name + ".in_sq", DType::F32, shapeOf(info.viewExtent().cols)});
        arrays.push_back({info.name + ".out_sq", DType::F32, shapeOf(info.viewExtent().rows)});
    }
    // An expert sees too few tokens to tell how its inputs are correlated.
    std::vector<const Tensor*> fedBack;
    for (const Tensor* tensor : tensors) {
        const TensorInfo& info = tensor->info();
        if (!withFeedback || info.role.kind != TensorKind::Linear || info.role.expert)
            continue;
        const std::int64_t inputs = info.viewExtent().cols;
        arrays.push_back({info.name + ".feedback", DType::BF16, {inputs, std::min(inputs, feedbackSpan)}});
        fedBack.push_back(tensor);
    }
    file.write(0, layOutSafetensors(arrays, {{"tokens", std::to_string(windows.ids.size())}}));
    for (std::size_t index = 0; index < tensors.size(); ++index)
        m_places[tensors[index]] = {arrays[2 * index].offset, arrays[(2 * index) + 1].offset};
    for (std::size_t index = 0; index < fedBack.size(); ++index)
        m_places[fedBack[index]].feedback = arrays[(2 * tensors.size()) + index].offset;
}

Sums& ImportanceWriter::sumsOf(const Weight& weight)
{
    Sums& sums = m_sums[&weight];
    sums.cols.resize(weight.extent().cols);
    sums.rows.resize(weight.extent().rows);
    return sums;
}

void ImportanceWriter::onInput(const Weight& weight, MatrixView input,
                               std::span<const std::int64_t> /*tokens*/)
{
    Sums& sums = sumsOf(weight);
    sums.tokens += static_cast<double>(input.rows);
    addColumnSquares(m_workspace, input, sums.cols.data());
    if (const auto place = m_places.find(weight.tensor);
        place == m_places.end() || place->second.feedback == 0)
        return;
    const std::int64_t width = std::min(input.cols, feedbackSpan);
    sums.products.resize(input.cols * width);
    constexpr std::int64_t rowsInTask = feedbackSpan / 4;
    m_workspace.forEachTask(ceilDiv(input.cols, rowsInTask), [&](std::int64_t task, int) {
        const std::int64_t first = task * rowsInTask;
        const std::int64_t start = first / width * width;
        const MatrixView own = input.colRange(first, std::min(rowsInTask, input.cols - first));
        const MatrixView span = input.colRange(start, std::min(width, input.cols - start));
        multiplyMatrices(transposed(own), span, {&sums.products[first * width], own.cols, span.cols, width},
                         ProductMode::Add);
    });
}

void ImportanceWriter::onOutputGradient(const Weight& weight, MatrixView gradient)
{
    addColumnSquares(m_workspace, gradient, sumsOf(weight).rows.data());
}

std::int64_t ImportanceWriter::finishLayer(const LayerWeights& layer)
{
    const auto unreached = std::ranges::count_if(
        layer.experts, [&](const FeedForwardWeights& expert) { return sumsOf(expert.down).tokens == 0; });
    for (const std::vector<const Weight*>& group : layer.groups()) {
        // An expert that no token reached counts as a usual one that one token reached.
        double tokens = 0;
        for (const Weight* weight : group)
            tokens += sumsOf(*weight).tokens;
        Sums usual{.tokens = 1};
        for (const Weight* weight : group) {
            addScaledSums(usual.cols, sumsOf(*weight).cols, 1 / tokens);
            addScaledSums(usual.rows, sumsOf(*weight).rows, 1 / tokens);
        }
        for (const Weight* weight : group) {
            write(*weight, sumsOf(*weight).tokens > 0 ? sumsOf(*weight) : usual);
            writeFeedback(*weight, sumsOf(*weight));
            m_sums.erase(weight);
        }
    }
    return unreached;
}

void ImportanceWriter::finishModel(MatrixView gradient)
{
    // A row of a table matters as often as it is looked up, and a column as much as the gradient there.
    const auto sumsOfTable = [&](const Weight& table, float scale,
                                 const std::function<std::int64_t(std::int64_t)>& rowOf) {
        Sums& sums = sumsOf(table);
        sums.tokens = static_cast<double>(gradient.rows);
        addColumnSquares(m_workspace, gradient, sums.cols.data());
        for (double& sum : sums.cols)
            sum *= scale * scale;
        for (std::int64_t token = 0; token < gradient.rows; ++token)
            ++sums.rows[rowOf(token)];
        return sums;
    };
    if (m_model.positions)
        write(m_model.positions, sumsOfTable(m_model.positions, 1,
                                             [&](std::int64_t token) { return token % m_windows.context; }));
    const Sums embedding = sumsOfTable(m_model.embedding, m_model.architecture.embeddingScale,
                                       [&](std::int64_t token) { return m_windows.ids[token]; });
    if (m_model.head.tensor == m_model.embedding.tensor) {
        write(m_model.embedding, combinedUses(embedding, sumsOf(m_model.head)));
    } else {
        write(m_model.embedding, embedding);
        write(m_model.head, sumsOf(m_model.head));
    }
}

void ImportanceWriter::writeFeedback(const Weight& weight, Sums& sums) const
{
    if (sums.products.empty())
        return;
    for (float& product : sums.products)
        product /= static_cast<float>(sums.tokens);
    const std::int64_t cols = weight.extent().cols;
    const std::int64_t width = std::min(cols, feedbackSpan);
    m_workspace.forEachTask(ceilDiv(cols, width), [&](std::int64_t span, int) {
        factorForFeedback(&sums.products[span * width * width], std::min(width, cols - (span * width)),
                          width);
    });
    std::vector<std::uint16_t> stored(sums.products.size());
    std::ranges::transform(sums.products, stored.begin(), [](float value) { return encodeBf16(value); });
    m_file.write(m_places.at(weight.tensor).feedback, std::as_bytes(std::span(stored)));
}

/// Columns are means over the tokens that came. Rows are means over all tokens, so a rare expert matters
/// little.
void ImportanceWriter::write(const Weight& weight, const Sums& sums) const
{
    const auto writeMeans = [&](std::uint64_t offset, const std::vector<double>& values, double count) {
        std::vector<float> means(values.size());
        std::ranges::transform(values, means.begin(),
                               [&](double sum) { return static_cast<float>(sum / count); });
        if (!std::ranges::all_of(means, [](float mean) { return std::isfinite(mean); }))
            throw inputError("Cannot calibrate: the model gives NaN or infinity at {}.",
                             weight.tensor->info().name);
        m_file.write(offset + (weight.matrix * means.size() * sizeof(float)),
                     std::as_bytes(std::span(means)));
    };
    const auto places = m_places.find(weight.tensor);
    if (places == m_places.end())
        return;
    writeMeans(places->second.cols, sums.cols, sums.tokens);
    writeMeans(places->second.rows, sums.rows, static_cast<double>(m_windows.ids.size()));
}

} // namespace quantloupe::inference
