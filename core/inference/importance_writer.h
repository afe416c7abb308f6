#pragma once

#include "core/base/output.h"
#include "core/inference/run.h"
#include "core/tokens/token_windows.h"

#include <unordered_map>

namespace quantloupe::inference {

/// Adds the square of each value to the sum of its column.
void addColumnSquares(const Workspace& workspace, MatrixView values, double* sums);

/// Sums squares around each product with a weight, and writes them as an importance file, a layer at a time.
class ImportanceWriter final : public ProductObserver {
public:
    /// One weight's sums over the tokens that reached it. Its rows are outputs, and its columns inputs.
    struct Sums {
        std::vector<double> cols;
        std::vector<double> rows;
        double tokens = 0;
        /// For error feedback: of each input with those of its span, laid out as a FeedbackTable. Else empty.
        std::vector<float> products;
    };

    /// Writes the header.
    ImportanceWriter(const Workspace& workspace, const ModelWeights& model, const TokenWindows& windows,
                     const OutputFile& file, bool withFeedback);

    std::int64_t tensors() const { return std::ssize(m_places); }
    /// They start at zero.
    Sums& sumsOf(const Weight& weight);

    void onInput(const Weight& weight, MatrixView input, std::span<const std::int64_t> tokens) override;
    void onOutputGradient(const Weight& weight, MatrixView gradient) override;

    /// Writes the layer's arrays, and forgets its sums. Returns how many of its experts no token reached.
    std::int64_t finishLayer(const LayerWeights& layer);
    /// Writes the embeddings and the head. `gradient` is that of the state before the first layer.
    void finishModel(MatrixView gradient);

private:
    struct Places {
        std::uint64_t cols = 0;
        std::uint64_t rows = 0;
        std::uint64_t feedback = 0; ///< 0 for a tensor that gets none.
    };

    void write(const Weight& weight, const Sums& sums) const;
    void writeFeedback(const Weight& weight, Sums& sums) const;

    const Workspace& m_workspace;
    const ModelWeights& m_model;
    const TokenWindows& m_windows;
    const OutputFile& m_file;
    std::unordered_map<const Tensor*, Places> m_places;
    std::unordered_map<const Weight*, Sums> m_sums;
};

} // namespace quantloupe::inference
