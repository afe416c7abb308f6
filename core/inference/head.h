#pragma once

// The head, a slice of the vocabulary at a time, so that no array of all tokens by all logits exists.

#include "core/inference/run.h"
#include "core/tokens/token_windows.h"

namespace quantloupe::inference {

class Head {
public:
    /// Applies the final norm to the last hidden state.
    Head(Run& run, const Activations& state);

    struct Slice {
        Workspace::Buffer weights;
        Workspace::Buffer logits; ///< A row for each token.
    };

    std::int64_t sliceLength() const;
    Slice slice(std::int64_t first, std::int64_t count) const;
    /// What the head multiplies.
    const Activations& input() const { return m_input; }

private:
    const Run& m_run;
    const Weight& m_weight;
    Activations m_input;
    std::vector<float> m_bias;
};

/// What is known of one token's logits, after some slices.
struct Prediction {
    float top = std::numeric_limits<float>::lowest();
    TokenId likeliest = 0;
    double powers = 0;   ///< The sum of exp(logit - top).
    float nextLogit = 0; ///< Of the token that follows in the text.

    /// Returns the factor by which a new `top` has shrunk the earlier powers.
    double addSlice(std::span<const float> logits, std::int64_t first, TokenId next);
    /// The logarithm of the softmax's divisor.
    double logSum() const;
};

/// A candidate's prediction for one token, against the original's.
struct ComparedPrediction {
    Prediction own;
    double differences = 0; ///< The sum of the original's powers, each times its logit less the candidate's.

    double divergenceFrom(const Prediction& original) const;
};

struct Predictions {
    std::vector<Prediction> original;
    std::vector<std::vector<ComparedPrediction>> candidates;
};

/// Over the first `vocabulary` logits.
Predictions comparePredictions(Workspace& workspace, const Head& original, std::span<const Head> candidates,
                               const TokenWindows& windows, std::int64_t vocabulary);

} // namespace quantloupe::inference
