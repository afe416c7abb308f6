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

    DeltaQueryKeyValue,
    DeltaGate,
    DeltaStrength,
    DeltaDecay,
    DeltaConvolution,
    DeltaDecayBias,
    DeltaLogRate,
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
