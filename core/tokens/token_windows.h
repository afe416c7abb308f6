#pragma once

#include "core/tokens/tokenizer.h"

namespace quantloupe {

/// Sequences of tokens of one length, each of which the model reads from its start.
struct TokenWindows {
    std::int64_t count = 0;
    std::int64_t context = 0;
    std::vector<TokenId> ids; ///< Window after window.
    std::string source;       ///< "the built-in text", or the files' names without their folders.
    /// Null where ids were given, and the model has no tokenizer that opens.
    std::shared_ptr<const Tokenizer> tokenizer;
};

/// `--text`, `--tokens`, `--context` and `--token-ids`.
struct TextOptions {
    std::vector<fs::path> texts; ///< Empty for the built-in text.
    std::optional<std::int64_t> tokens;
    std::optional<std::int64_t> context;
    fs::path tokenIds;

    /// The files among them.
    std::vector<fs::path> paths() const;
};

/// The built-in text has a part for each, so that a plan is not judged on the text that it was made for.
enum class TextUse : std::uint8_t { Calibration, Evaluation };

/// What `--tokens` is by default.
constexpr std::int64_t defaultTokens(TextUse use)
{
    return use == TextUse::Calibration ? 8192 : 4096;
}

/// What the model can read.
struct TokenLimits {
    std::int64_t vocabulary = 0;
    std::int64_t context = 0;
};

/// Throws an Error for wrong options, a text that is too short, or an id beyond the vocabulary.
TokenWindows makeTokenWindows(const Checkpoint& checkpoint, const TextOptions& options, TextUse use,
                              TokenLimits limits);

/// The bytes of a .npy file of shape [ids.size() / context, context].
std::string tokenIdsAsNpy(std::span<const TokenId> ids, std::int64_t context);
/// Whether the file is such a .npy. Never throws.
bool isTokenIdsFile(const fs::path& path);

} // namespace quantloupe
