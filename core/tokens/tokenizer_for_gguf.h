#pragma once

#include "core/containers/gguf_writing.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// A tokenizer.json, its special tokens and the chat template, as a GGUF holds them.
struct TokenizerForGguf {
    /// `rows` is the size of the embedding, to which the vocabulary is padded. The last result is kept while
    /// its files stay the same, since a plan asks many times. Throws an input Error for a damaged tokenizer,
    /// and a usage Error, with only the end of a sentence, for one that is absent or that llama.cpp would not
    /// follow.
    static std::shared_ptr<const TokenizerForGguf> of(const Checkpoint& checkpoint, std::int64_t rows);

    GgufKeyList keys;
    std::vector<Finding> findings; ///< Where llama.cpp may tokenize or stop otherwise.
};

} // namespace quantloupe
