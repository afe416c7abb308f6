#pragma once

#include "core/tokens/added_tokens.h"
#include "core/tokens/bpe_model.h"
#include "core/tokens/text_steps.h"

namespace quantloupe {

/// What a tokenizer.json or a GGUF says of a tokenizer. Text passes through the parts in this order.
struct TokenizerParts {
    std::string source; ///< What messages call the file.
    std::vector<AddedToken> addedTokens;
    std::vector<Normalizer> normalizers;
    std::vector<PreTokenizer> preTokenizers;
    BpeModel model;
    bool isByteLevel = false; ///< The model's tokens are spelled by spelledAsBytes().
    std::optional<TokenId> bos;
};

std::shared_ptr<const Tokenizer> makeBpeTokenizer(TokenizerParts parts);

} // namespace quantloupe
