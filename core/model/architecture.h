#pragma once

// The arithmetic of a language model: which blocks its layers have, and all their settings.

#include "core/model/model_description.h"
#include "core/model/rope.h"

namespace quantloupe {

/// Several times what the largest models have.
constexpr std::int64_t mostLayersToRun = 4096;
constexpr std::int64_t mostExpertsToRun = 16384;

/// How a layer lets tokens look at earlier ones.
enum class Mixer : std::uint8_t { Attention, LatentAttention, DeltaRule };

struct LayerDesign {
    Mixer mixer = Mixer::Attention;
    std::int64_t slidingWindow = 0; ///< How many tokens each one sees, itself included. 0 for all.
    float attentionScale = 1;
    bool usesLocalRope = false;
    bool hasExperts = false;
};

/// DeepSeek's attention, which makes queries, keys and values from short vectors.
struct LatentSizes {
    std::int64_t queryRank = 0; ///< 0 where queries are made in one step.
    std::int64_t keyValueRank = 0;
    std::int64_t plainKeySize = 0; ///< The part of a head's key that is not rotated.
    std::int64_t valueSize = 0;
    /// Of the norms of the short vectors. transformers takes this, whatever the config's rms_norm_eps is.
    float normEpsilon = 1e-6F;
};

/// The gated delta rule, which is the linear attention of Qwen3.5.
struct DeltaRuleSizes {
    std::int64_t keyHeads = 0;
    std::int64_t valueHeads = 0;
    std::int64_t keySize = 0;
    std::int64_t valueSize = 0;
    std::int64_t convolution = 0; ///< How many tokens its short convolution spans.
    /// Value heads use the key heads in turn, as llama.cpp orders them. Else neighbours share a key head.
    bool takesKeyHeadsInTurn = false;
};

struct Routing {
    std::int64_t experts = 0;
    std::int64_t chosen = 0; ///< For each token.
    std::int64_t expertWidth = 0;
    std::int64_t sharedWidth = 0; ///< 0 without a shared expert.
    bool gatesSharedExpert = false;
    /// Scores are sigmoids, and experts are chosen with a correction bias and by groups. Else a softmax.
    bool usesSigmoid = false;
    std::int64_t groups = 1;
    std::int64_t chosenGroups = 1;
    bool normalizes = true; ///< The chosen experts' weights sum to 1, before `scale`.
    float scale = 1;
};

struct Architecture {
    /// From a config.json, or a GGUF's keys. Throws an input Error that names the family or setting which is
    /// not implemented. `title` names the model in it.
    static Architecture read(const ModelDescription& model, const Config& config, const Metadata& metadata,
                             const std::string& title);

    std::int64_t hidden = 0;
    std::int64_t feedForward = 0;
    std::int64_t heads = 0;
    std::int64_t keyValueHeads = 0;
    std::int64_t headSize = 0;
    std::int64_t longestContext = 0;
    std::vector<LayerDesign> layers;

    bool tiesEmbeddings = false;
    float embeddingScale = 1;
    bool learnsPositions = false; ///< In place of a rotary embedding.
    Rope rope;
    Rope localRope;

    float normEpsilon = 0;
    bool normsCenter = false;   ///< LayerNorm, and not RMSNorm.
    bool normsAddOne = false;   ///< A norm's gain is 1 + its weight.
    bool normsHeads = false;    ///< Each head of the queries and keys has a norm.
    bool normsBranches = false; ///< Attention and the feed-forward block have a norm after them too.

    // Whether the config lets these layers have biases. llama.cpp takes any that a GGUF has.
    bool mayHaveAttentionBiases = true;
    bool mayHaveOtherBiases = true;

    bool gatesAttention = false; ///< The query projection also makes a gate for the attention's output.
    bool gatesFeedForward = true;
    bool usesGelu = false; ///< In its tanh form. Else SiLU.

    LatentSizes latent;
    DeltaRuleSizes deltaRule;
    Routing routing;
};

} // namespace quantloupe
