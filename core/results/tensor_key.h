#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// What is left of a name without wrappers' prefixes and ".weight", and with one spelling for each word that
/// libraries spell in several ways. Tensors of the same role have the same key.
std::string tensorKey(std::string_view name);

/// The words of a name in lower case, without digits: "blocks.0.adaLN_1" has "blocks" and "adaln".
std::vector<std::string> wordsOfTensorName(std::string_view name);

} // namespace quantloupe
