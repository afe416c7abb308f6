#include "core/inference/calibrate.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/layer_kernels.h"
#include "core/inference/head.h"
#include "core/inference/importance_writer.h"
#include "core/inference/layers.h"
#include "core/inference/projection.h"

#include <cmath>
#include <random>

namespace quantloupe::inference {
namespace {

/// The input of each layer, in a temporary file, so that memory does not grow with the number of layers.
class LayerInputs {
public:
    LayerInputs(MatrixView state, std::int64_t layers)
        : m_layerBytes(state.rows * state.cols * sizeof(float)), m_layers(layers)
    {
        std::error_code error;
        m_file = SystemFile::createTemporary(error);
        require(error);
        if (freeBytesAt(fs::temp_directory_path(error)) < m_layerBytes * layers)
            require(std::make_error_code(std::errc::no_space_on_device));
    }

    void save(std::int64_t layer, MatrixView state) const
    {
        require(m_file.writeAt(layer * m_layerBytes, bytesOf(state)));
    }

    void load(std::int64_t layer, MatrixView state) const
    {
        std::error_code error;
        if (m_file.readAt(layer * m_layerBytes, bytesOf(state), error) != m_layerBytes)
            require(error ? error : std::make_error_code(std::errc::io_error));
    }

private:
    std::span<std::byte> bytesOf(MatrixView state) const
    {
        return {reinterpret_cast<std::byte*>(state.data), m_layerBytes};
    }

    void require(std::error_code error) const
    {
        if (error) {
            throw outputError(
                "Cannot keep {} of hidden states in the temporary folder: {}. Set TMPDIR to another "
                "folder, or give fewer --tokens.",
                bytesText(m_layerBytes * m_layers), error.message());
        }
    }

    std::uint64_t m_layerBytes;
    std::int64_t m_layers;
    SystemFile m_file;
};

/// Draws one token's label while the slices of its probabilities go by.
class LabelDraw {
public:
    explicit LabelDraw(double share) : m_left(share) {}

    /// Returns the label's place in the slice, if it is there. The last slice takes what rounding has left.
    std::optional<std::int64_t> take(std::span<const float> probabilities, double sum, bool isLast)
    {
        if (m_isDone || (sum <= m_left && !isLast)) {
            m_left -= sum;
            return std::nullopt;
        }
        m_isDone = true;
        for (std::int64_t place = 0; place < std::ssize(probabilities); ++place) {
            m_left -= probabilities[place];
            if (m_left < 0)
                return place;
        }
        return std::ranges::max_element(probabilities) - probabilities.begin();
    }

private:
    double m_left;
    bool m_isDone = false;
};

std::uint64_t workOfCalibrating(const ModelWeights& model, const TokenWindows& windows)
{
    std::uint64_t work = model.head.extent().area();
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer)
        work += model.workOfLayer(layer);
    // Each weight is used forward, forward again on the way back, and backward.
    return 3 * work * windows.ids.size();
}

class Calibrator {
public:
    Calibrator(const ModelWeights& model, const std::string& title, const TokenWindows& windows,
               const OutputFile& file, bool withFeedback, const Execution& execution)
        : m_model{&model}, m_title(title), m_windows(windows),
          m_workspace(execution, workOfCalibrating(model, windows)),
          m_writer(m_workspace, model, windows, file, withFeedback),
          m_state(embed(m_workspace, m_model, windows))
    {
    }

    Calibration run()
    {
        const std::int64_t layers = std::ssize(m_model.weights->layers);
        const LayerInputs inputs(m_state.view, layers);
        requireFinite(isFiniteState(m_workspace, m_state.view), "its embedding");
        for (std::int64_t layer = 0; layer < layers; ++layer) {
            inputs.save(layer, m_state.view);
            advanceState(m_workspace, m_model, layer, m_state.view, m_windows.context);
            requireFinite(isFiniteState(m_workspace, m_state.view), fmt::format("layer {}", layer));
        }
        m_gradient = m_workspace.allocate(m_state.view.rows, m_state.view.cols);
        backThroughHead();
        m_workspace.releaseUnused();
        for (std::int64_t layer = layers - 1; layer >= 0; --layer) {
            inputs.load(layer, m_state.view);
            backThroughLayer(layer);
            m_result.unreachedExperts += m_writer.finishLayer(m_model.weights->layers[layer]);
        }
        m_writer.finishModel(m_gradient.view);
        m_result.tensors = m_writer.tensors();
        return std::move(m_result);
    }

private:
    void requireFinite(bool isFinite, std::string_view place) const
    {
        if (!isFinite) {
            throw inputError("Cannot calibrate {}: it gives NaN or infinity in {}. `quantloupe check` looks "
                             "for the cause.",
                             m_title, place);
        }
    }

    void copyRows(MatrixView from, MatrixView to) const
    {
        m_workspace.forEachRow(from,
                               [&](std::int64_t row) { std::copy_n(from.row(row), from.cols, to.row(row)); });
    }

    void backThroughHead()
    {
        const Weight& weight = m_model.weights->head;
        const std::int64_t vocabulary = weight.extent().rows;
        Run run(m_workspace, m_model, {.context = m_windows.context, .keepsTape = true});
        const Activations state(m_workspace, m_state.view);
        const Head head(run, state);
        m_writer.onInput(weight, head.input().values(), {});
        const std::vector<Prediction> predictions =
            comparePredictions(m_workspace, head, {}, m_windows, vocabulary).original;

        // The standard fixes this generator's numbers, so every machine draws the same labels.
        std::mt19937_64 random; // NOLINT(cert-msc*)
        std::vector<LabelDraw> draws;
        for (const Prediction& prediction : predictions) {
            requireFinite(std::isfinite(prediction.logSum()), "its final norm or head");
            draws.emplace_back(static_cast<double>(random() >> 11) * 0x1p-53);
        }
        m_result.labels.resize(predictions.size());
        for (std::int64_t first = 0; first < vocabulary; first += head.sliceLength()) {
            const std::int64_t count = std::min(head.sliceLength(), vocabulary - first);
            const Head::Slice slice = head.slice(first, count);
            // The gradient of a logit is its probability, less 1 for the label.
            const MatrixView gradient = slice.logits.view;
            m_workspace.forEachRow(gradient, [&](std::int64_t row) {
                float* const values = gradient.row(row);
                const double factor = 1 / predictions[row].powers;
                const double sum =
                    layerKernels().sumPowers(values, predictions[row].top, values, count) * factor;
                layerKernels().blend(values, static_cast<float>(factor), values, 0, count);
                if (const auto label =
                        draws[row].take(std::span(values, count), sum, first + count == vocabulary)) {
                    values[*label] -= 1;
                    m_result.labels[row] = static_cast<TokenId>(first + *label);
                }
            });
            addColumnSquares(m_workspace, gradient, &m_writer.sumsOf(weight).rows[first]);
            multiplyInTiles(m_workspace, gradient, slice.weights.view, head.input().gradient(),
                            ProductMode::Add);
            m_workspace.advance(gradient.rows * count * weight.extent().cols);
        }
        run.backward();
        copyRows(state.gradient(), m_gradient.view);
    }

    /// Takes the gradient from the layer's output to its input, which is the state.
    void backThroughLayer(std::int64_t layer)
    {
        // The tape keeps all activations of a batch, so batches are smaller than on the way forward.
        constexpr std::int64_t widestFloats = std::int64_t{1} << 21;
        const std::int64_t step =
            tokensInBatch(m_model.weights->architecture, m_windows.context, widestFloats);
        for (std::int64_t first = 0; first < m_state.view.rows; first += step) {
            const std::int64_t rows = std::min(step, m_state.view.rows - first);
            Run run(m_workspace, m_model,
                    {.context = m_windows.context,
                     .firstToken = first,
                     .observer = &m_writer,
                     .keepsTape = true});
            const Activations input(m_workspace, m_state.view.rowRange(first, rows));
            copyRows(m_gradient.view.rowRange(first, rows), runLayer(run, layer, input).gradient());
            run.backward();
            copyRows(input.gradient(), m_gradient.view.rowRange(first, rows));
            m_workspace.advance(2 * m_model.weights->workOfLayer(layer) * rows);
        }
    }

    RunnableModel m_model;
    const std::string& m_title;
    const TokenWindows& m_windows;
    Workspace m_workspace;
    ImportanceWriter m_writer;
    Workspace::Buffer m_state;
    Workspace::Buffer m_gradient; ///< Of the loss, by the output of the layer that is next on the way back.
    Calibration m_result;
};

} // namespace

Calibration calibrate(const ModelWeights& model, const std::string& title, const TokenWindows& windows,
                      const OutputFile& file, bool withFeedback, const Execution& execution)
{
    return Calibrator(model, title, windows, file, withFeedback, execution).run();
}

} // namespace quantloupe::inference
