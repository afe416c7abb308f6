#pragma once

#include "core/tokens/bpe_model.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

/// A tokenizer.json, parsed but not yet understood.
struct TokenizerDocument {
    Config settings; ///< All of it, but with `model.vocab` and `model.merges` empty.
    BpeModel model;  ///< Has the vocabulary, and no merges yet.
    /// The left and the right part of each merge, in turns.
    std::vector<std::string> mergeParts;
};

/// Reads the two long lists as a stream, since a tree of them takes hundreds of megabytes. Throws Error.
TokenizerDocument parseTokenizerDocument(std::string_view text, const std::string& source);

/// The steps of a normalizer, pre-tokenizer or post-processor, with sequences flattened. Throws Error.
std::vector<const Config*> tokenizerSteps(const Config& step, std::string_view listKey,
                                          const std::string& source);
/// The key of a setting that language models leave off, such as "dropout", if `model` has it on. Else empty.
std::string_view unusualBpeSetting(const Config& model);

} // namespace quantloupe
