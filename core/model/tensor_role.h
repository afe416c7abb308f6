#pragma once

// What a tensor is for. TensorClassifier finds it once, while a checkpoint opens, and all other code reads
// it.

#include <cstdint>
#include <optional>

namespace quantloupe {

enum class TensorKind : std::uint8_t {
    Other,
    Linear,
    Experts, ///< One projection of all the experts of a layer, as a stack of matrices.
    Router,  ///< Chooses the experts for a token, or gates the shared expert.
    Embedding,
    Head,     ///< Turns the last hidden state into logits over the vocabulary.
    TaskHead, ///< A classifier, or the like, in place of the head.
    Norm,
    Bias,
    Convolution,
    Adapter, ///< A factor of a LoRA.
    Mask,    ///< A buffer that is added to attention scores, so it may hold -infinity.
    Bound,   ///< A running minimum or maximum, which starts at infinity.
};

/// The part of a layer that a tensor belongs to. Those after FeedForward are its own parts.
enum class Branch : std::uint8_t {
    None, ///< It is outside the layers.
    Attention,
    CrossAttention,
    Indexer, ///< Chooses the tokens that sparse attention looks at.
    FeedForward,
    RoutedExpert,
    SharedExpert,
};

/// In the order in which data flows through a layer.
enum class Projection : std::uint8_t {
    QueryKeyValue,
    Query,
    QueryDown, ///< Latent attention makes queries, keys and values in two steps: down, then up.
    QueryUp,
    Key,
    KeyValueDown,
    KeyValueUp,
    KeyUp,
    ValueUp,
    Value,
    Output,
    DecayGate, ///< Of linear attention.
    GateUp,
    Gate,
    Up,
    Down,
    None,
};

struct TensorRole {
    TensorKind kind = TensorKind::Other;
    Branch branch = Branch::None;
    Projection projection = Projection::None;
    std::optional<std::uint32_t> layer;  ///< The outermost, where blocks nest.
    std::optional<std::uint32_t> expert; ///< Nothing for a stack.

    // How its elements form matrices.

    /// Its first dimension counts experts, and each of those matrices is quantized alone.
    bool isStack = false;
    /// A stack under the name that transformers gives it in memory, such as `experts.gate_up_proj`.
    bool isTransformersStack = false;
    /// Unquantized, this family stores it with inputs as rows, as GPT-2 does its Conv1D layers.
    bool isHeldInputsFirst = false;
    /// How many of its last dimensions count outputs, if it is stored inputs first.
    std::uint8_t outputDimensions = 1;

    // Where it is.

    bool isInLayerList = false;      ///< Its layer is one of those that the config counts.
    bool isCountedExpert = false;    ///< Of the routed experts that the config counts, and of no other kind.
    bool isInTower = false;          ///< In an encoder of images or sound, or in its projector.
    bool isInHeadModule = false;     ///< In the module that transformers calls `lm_head`.
    bool isInEmbedder = false;       ///< In a module that embeds patches, positions or time steps.
    bool isInDiffusionModel = false; ///< Under the prefix that ComfyUI's single files give that model.
    /// Named as part of a multi-token-prediction layer. See also ModelDescription::isInPredictionLayer().
    bool isNamedAsPrediction = false;

    // What loaders make of it.

    bool isModuleWeight = false;    ///< Named `MODULE.weight`, so a config can list it by its module.
    bool isLearned = false;         ///< Named as some library names a weight, and so no buffer.
    bool isBareProjection = false;  ///< A parameter that is named as a projection, with no ".weight".
    bool isUsualProjection = false; ///< A known projection, in modules that are all known too.
    bool isLookupTable = false;     ///< An embedding by a name that no linear layer has.
    bool isTokenEmbedding = false;
    bool hasRowPerToken = false; ///< Outside the layers, with as many rows as the vocabulary.
    bool isComputed = false;     ///< Loaders compute it from the config, so a file may lack it.
    bool isHeldInF32 = false;    ///< transformers never converts it.
    bool mayBeZero = false;      ///< Training starts it at zero, and may leave it there.

    /// The weight of a module that loaders build as a linear layer.
    bool isLinearLayer() const { return kind == TensorKind::Linear && isModuleWeight; }
    bool isInAttention() const
    {
        return branch == Branch::Attention || branch == Branch::CrossAttention || branch == Branch::Indexer;
    }
};

} // namespace quantloupe
