#pragma once

#include "core/tokens/tokenizer.h"

namespace quantloupe {

/// From the `tokenizer.ggml.*` keys, as llama.cpp reads them. Throws an input Error.
std::shared_ptr<const Tokenizer> openGgufTokenizer(const Checkpoint& checkpoint);

} // namespace quantloupe
