#pragma once

#include <map>
#include <string>
#include <vector>

namespace quantloupe {

inline constexpr int demoVocabularySize = 2000;
/// The one special token. It follows the 256 bytes.
inline constexpr int demoEndOfText = 256;

/// The text of the demo's tokenizer.json and tokenizer_config.json, by name. The tokenizer is a byte-level
/// BPE that knows common English words and pairs of letters.
const std::map<std::string, std::string>& demoTokenizerFiles();

/// For each token, a rough guess at how rare it is in text: the negative logarithm of its frequency.
const std::vector<float>& demoTokenRarities();

} // namespace quantloupe
