#pragma once

// How the families' tokenizers find words, where their files do not spell that out.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// How GPT-2 finds words.
inline constexpr std::string_view gpt2WordPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

enum class GgufTokenizerKind : std::uint8_t { ByteLevel, SentencePiece, Other };

/// By the value of `tokenizer.ggml.model`.
GgufTokenizerKind ggufTokenizerKind(std::string_view name);
std::string_view ggufTokenizerName(bool isByteLevel);
/// Whether llama.cpp knows by its text alone that this token ends an answer.
bool llamaCppStopsAt(std::string_view token);

/// A GGUF does not hold its patterns. It names them, in `tokenizer.ggml.pre`.
struct GgufWordRule {
    std::vector<std::string_view> names;
    std::vector<std::string> patterns; ///< Each splits the pieces that the one before it made.
    bool ignoresMerges = false;
    bool addsBos = false; ///< Unless the file says otherwise.
};

/// Null for an unknown name.
const GgufWordRule* findGgufWordRule(std::string_view name);
/// By the patterns of a tokenizer.json. Null if no rule is known to have them.
const GgufWordRule* findGgufWordRule(std::vector<std::string> patterns, bool ignoresMerges);

} // namespace quantloupe
