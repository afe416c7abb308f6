#pragma once

// The places that weights take in a model that runs, and the keys by which they are found.

#include <cstdint>
#include <string>
#include <vector>

namespace quantloupe {

enum class Slot : std::uint8_t {
    TokenEmbedding,
    PositionEmbedding,
    FinalNorm,
    Head,
    RopeFactors, ///< A GGUF's divisors for the frequencies of the rotary embedding.
    ShortRopeFactors,
    LongRopeFactors,

    MixerNorm,
    AfterMixerNorm,
    FeedForwardNorm,
    AfterFeedForwardNorm,

    QueryKeyValue,
    Query,
    Key,
    Value,
    AttentionOutput,
    QueryNorm,
    KeyNorm,

    QueryDown,
    QueryDownNorm,
    QueryUp,
    KeyValueDown,
    KeyValueDownNorm,
    KeyValueUp,
    KeyUp, ///< llama.cpp and MLX split the one above into these two.
    ValueUp,

    DeltaQueryKeyValue,
    DeltaGate,
    DeltaStrength,
    DeltaDecay,
    DeltaConvolution,
    DeltaDecayBias,
    DeltaLogRate,
    DeltaNegatedRate, ///< A GGUF has this in place of the logarithm.
    DeltaNorm,
    DeltaOutput,

    Router,
    RouterCorrection,
    SharedExpertGate,

    // The modules of a feed-forward block. The slots after them are within one of those.
    FeedForward,
    SharedExpert,
    RoutedExperts,
    GateUp,
    Gate,
    Up,
    Down,
};

/// The keys that the slot may have, as tensorKey() gives them. The first is that of transformers' Llama.
std::vector<std::string> keysOfSlot(Slot slot, std::int64_t layer = 0);

} // namespace quantloupe
