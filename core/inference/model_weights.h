#pragma once

// A checkpoint's tensors, each in its place in the model. Nothing here holds their values.

#include "core/model/architecture.h"
#include "core/opening/checkpoint.h"

namespace quantloupe::inference {

/// One matrix that multiplies activations, or an embedding.
struct Weight {
    const Tensor* tensor = nullptr; ///< Null where the model has no such weight.
    std::int64_t matrix = 0;        ///< In a stack of experts.
    const Tensor* bias = nullptr;

    explicit operator bool() const { return tensor != nullptr; }
    /// Outputs by inputs.
    Extent extent() const { return tensor->info().viewExtent(); }
};

struct NormWeights {
    const Tensor* gain = nullptr;
    const Tensor* bias = nullptr;
    float gainOffset = 0; ///< Added to each stored gain.
};

/// It has either `gateUp`, or `up` with perhaps `gate`.
struct FeedForwardWeights {
    Weight gateUp;
    Weight gate;
    Weight up;
    Weight down;
};

/// It has `queryKeyValue`, or the three apart, or the weights of latent attention.
struct AttentionWeights {
    Weight queryKeyValue;
    Weight query;
    Weight key;
    Weight value;
    Weight output;
    NormWeights queryNorm;
    NormWeights keyNorm;

    Weight queryDown; ///< With this, `query` is the step up.
    NormWeights queryDownNorm;
    Weight keyValueDown;
    NormWeights keyValueDownNorm;
    Weight keyValueUp;
};

struct DeltaRuleWeights {
    Weight queryKeyValue;
    Weight gate;
    Weight strength;
    Weight decay;
    Weight output;
    const Tensor* convolution = nullptr;
    const Tensor* decayBias = nullptr;
    const Tensor* logRate = nullptr; ///< It has this or the next.
    const Tensor* negatedRate = nullptr;
    NormWeights norm;
};

struct LayerWeights {
    NormWeights mixerNorm;
    NormWeights afterMixerNorm;
    NormWeights feedForwardNorm;
    NormWeights afterFeedForwardNorm;
    AttentionWeights attention;
    DeltaRuleWeights deltaRule;

    FeedForwardWeights feedForward; ///< Or the shared expert.
    Weight router;
    const Tensor* routerCorrection = nullptr;
    Weight sharedExpertGate;
    std::vector<FeedForwardWeights> experts;

    /// All its matrices. A group has one weight, or the same projection of every expert.
    std::vector<std::vector<const Weight*>> groups() const;
};

/// The checkpoint must outlive it.
struct ModelWeights {
    /// Reads headers only. Throws an input Error if the model cannot be run exactly: its family or a setting
    /// is not implemented, or a tensor is missing, has the wrong shape, or has no place. A checkpoint without
    /// a config takes that of `like`, which may be null.
    static ModelWeights bind(const Checkpoint& checkpoint, const Checkpoint* like = nullptr);

    Architecture architecture;
    Weight embedding;
    Weight positions;
    std::vector<LayerWeights> layers;
    NormWeights finalNorm;
    Weight head; ///< The embedding's tensor, if they are tied.
    /// The weights that are put together from several of the checkpoint's tensors.
    std::vector<std::shared_ptr<const Tensor>> joined;

    std::int64_t vocabulary() const { return head.extent().rows; }
    /// The weights that a token is multiplied by in a layer, as a measure of its work.
    std::uint64_t workOfLayer(std::int64_t layer) const;
};

/// All values of a small tensor, such as a norm's gain. Empty for null.
std::vector<float> readWhole(const Tensor* tensor);

} // namespace quantloupe::inference
