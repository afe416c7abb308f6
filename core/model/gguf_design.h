#pragma once

// The keys and tensors that llama.cpp needs to compute what transformers computes.

#include "core/containers/gguf_writing.h"
#include "core/model/model_description.h"

namespace quantloupe {

/// A tensor that llama.cpp looks for.
struct GgufSlot {
    std::string name;
    Shape shape; ///< With outputs first.
    bool isOptional = false;
    bool isF32 = false;
    std::int64_t permutedHeads = 0; ///< As ggufPermutedHeads().
};

struct GgufDesign {
    /// For a model that convertsToGguf(). Throws an Error for a setting that llama.cpp would not follow.
    static GgufDesign of(const ModelDescription& model, const Config& config, std::int64_t vocabulary,
                         const std::string& title);

    GgufKeyList keys;
    std::vector<GgufSlot> slots;
    /// The divisors of Llama 3's rotary frequencies, which are a tensor. Else empty.
    std::vector<float> ropeFactors;
    /// A sliding window that llama.cpp will not apply, if it is shorter than the context. Else 0.
    std::int64_t ignoredWindow = 0;
};

inline constexpr std::string_view ggufRopeFactorsName = "rope_freqs.weight";

bool convertsToGguf(const ModelDescription& model);
/// "gpt2, llama and mistral"
std::string familiesThatConvertToGguf();

} // namespace quantloupe
