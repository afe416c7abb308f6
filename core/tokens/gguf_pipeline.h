#pragma once

#include "core/tokens/tokenizer_document.h"

namespace quantloupe {

/// The steps of a tokenizer.json, in the few words that a GGUF has for them.
struct GgufPipeline {
    /// Throws a usage Error, with only the end of a sentence, for steps that llama.cpp has no name for.
    static GgufPipeline of(const TokenizerDocument& document, const std::string& source);

    std::string_view wordRule; ///< Of a byte-level tokenizer. Empty for one in SentencePiece's style.
    bool addsSpacePrefix = false;
    /// It adds no space after a special token, or before a space, where llama.cpp does.
    bool addsFewerSpaces = false;
    std::optional<TokenId> addedBefore; ///< Each text.
    std::optional<TokenId> addedAfter;

    bool isByteLevel() const { return !wordRule.empty(); }
};

} // namespace quantloupe
