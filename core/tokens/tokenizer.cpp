#include "core/tokens/tokenizer.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/containers/gguf_vocabulary.h"
#include "core/opening/companion_files.h"
#include "core/opening/file_names.h"
#include "core/opening/tokenizer_outline.h"
#include "core/tokens/characters.h"
#include "core/tokens/gguf_tokenizer.h"
#include "core/tokens/json_tokenizer.h"

namespace quantloupe {
namespace {

/// Null if the checkpoint has none.
std::shared_ptr<const ByteSource> tokenizerJsonOf(const Checkpoint& checkpoint)
{
    constexpr std::string_view name = "tokenizer.json";
    const fs::path folder = sideFolderOf(checkpoint);
    if (folder == checkpoint.folder || isGgufFile(checkpoint))
        return companionFile(checkpoint, name);
    const fs::path path = inAnyCase(folder / name);
    return entryKindOf(path) == EntryKind::File ? openFile(path) : nullptr;
}

bool hasGgufTokenizer(const Checkpoint& checkpoint)
{
    return isGgufFile(checkpoint) && !metadataText(checkpoint, "tokenizer.ggml.tokens").empty();
}

/// Also of a tokenizer that does not open. The tokens that pad a GGUF to its embedding's rows are left out.
std::map<std::uint64_t, std::string> tokensById(const Checkpoint& checkpoint)
{
    if (const auto file = tokenizerJsonOf(checkpoint))
        return outlineTokenizer(*file).tokens;
    GgufVocabulary vocabulary = readGgufVocabulary(*openFile(checkpoint.files.front()));
    std::map<std::uint64_t, std::string> tokens;
    for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
        if (vocabulary.typeOf(id) != GgufVocabulary::unusedType)
            tokens.emplace_hint(tokens.end(), id, std::move(vocabulary.tokens[id]));
    }
    return tokens;
}

/// A GGUF holds an added token as the text that it stands for.
bool standsFor(const std::string& token, const std::string& text)
{
    return withAllReplaced(token, spaceMark, " ") == text || bytesOfSpelling(token) == text;
}

} // namespace

std::shared_ptr<const Tokenizer> Tokenizer::open(const Checkpoint& checkpoint)
{
    if (hasGgufTokenizer(checkpoint))
        return openGgufTokenizer(checkpoint);
    if (const auto file = tokenizerJsonOf(checkpoint))
        return openJsonTokenizer(companionText(*file), file->name());
    if (isGgufFile(checkpoint))
        throw inputError("{} holds no tokenizer, so it cannot read text. Give --token-ids.",
                         checkpoint.title);
    throw inputError("{} has no tokenizer.json beside its weights, so it cannot read text. Put one there, as "
                     "transformers' save_pretrained() writes it, or give --token-ids.",
                     checkpoint.title);
}

bool Tokenizer::isPresentIn(const Checkpoint& checkpoint)
{
    return hasGgufTokenizer(checkpoint) || tokenizerJsonOf(checkpoint) != nullptr;
}

void requireSameVocabulary(const Checkpoint& original, const Checkpoint& copy)
{
    if (!Tokenizer::isPresentIn(original) || !Tokenizer::isPresentIn(copy))
        return;
    const auto originalJson = tokenizerJsonOf(original);
    const auto copyJson = tokenizerJsonOf(copy);
    if (originalJson && copyJson && originalJson->size() == copyJson->size() &&
        companionText(*originalJson) == companionText(*copyJson))
        return;
    const auto copyTokens = tokensById(copy);
    for (const auto& [id, token] : tokensById(original)) {
        const auto other = copyTokens.find(id);
        if (other == copyTokens.end() || other->second == token ||
            (!copyJson && standsFor(token, other->second)) ||
            (!originalJson && standsFor(other->second, token)))
            continue;
        throw inputError(
            "{} and {} have different vocabularies, so their outputs cannot be compared. Token {} is "
            "\"{}\" in the first and \"{}\" in the second.",
            original.title, copy.title, id, excerpt(token), excerpt(other->second));
    }
}

} // namespace quantloupe
