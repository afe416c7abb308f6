#pragma once

#include "core/model/model_description.h"

namespace quantloupe {

/// The sizes that a language model's config, or a GGUF's keys, state. A size that they do not state is 0.
struct ModelSizes {
    /// `config` is that of the language model alone, and not of a model that wraps it.
    static ModelSizes ofConfig(const Config& config);
    static ModelSizes ofGguf(const Metadata& metadata, const std::string& architecture);

    std::int64_t layers = 0;
    std::int64_t hidden = 0;
    std::int64_t vocabulary = 0;
    std::int64_t feedForward = 0;
    std::int64_t heads = 0;
    std::int64_t keyValueHeads = 0;
    std::int64_t headSize = 0;

    std::int64_t experts = 0;
    std::int64_t expertFeedForward = 0;
    std::int64_t sharedFeedForward = 0; ///< Of all shared experts together.

    // Of latent attention.
    std::int64_t queryRank = 0;
    std::int64_t keyValueRank = 0;
    std::int64_t rotarySize = 0;
    std::int64_t plainKeySize = 0;
    std::int64_t valueSize = 0;
};

} // namespace quantloupe
