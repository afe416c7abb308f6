#pragma once

#include "core/tokens/tokenizer.h"

namespace quantloupe {

/// From the text of a tokenizer.json. `source` names it in the input Error for damage, or for a step or
/// setting that is not implemented.
std::shared_ptr<const Tokenizer> openJsonTokenizer(std::string_view text, const std::string& source);

} // namespace quantloupe
