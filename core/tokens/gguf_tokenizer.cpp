#include "core/tokens/gguf_tokenizer.h"

#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/gguf_vocabulary.h"
#include "core/model/tokenizer_kinds.h"
#include "core/opening/companion_files.h"
#include "core/tokens/bpe_tokenizer.h"
#include "core/tokens/characters.h"

#include <cmath>

namespace quantloupe {
namespace {

class GgufTokenizerBuilder {
public:
    explicit GgufTokenizerBuilder(const Checkpoint& checkpoint) : m_checkpoint(checkpoint) {}

    TokenizerParts build()
    {
        const auto file = openFile(m_checkpoint.files.front());
        m_parts.source = file->name();
        const GgufTokenizerKind kind = ggufTokenizerKind(setting("model"));
        if (kind == GgufTokenizerKind::Other)
            throw unsupported("model");
        const GgufVocabulary vocabulary = readGgufVocabulary(*file, GgufLists::All);
        m_tokenCount = std::ssize(vocabulary.tokens);
        addTokens(vocabulary);
        if (kind == GgufTokenizerKind::ByteLevel)
            readByteLevel(vocabulary);
        else
            readSentencePiece(vocabulary);
        return std::move(m_parts);
    }

private:
    std::string setting(const std::string& key) const
    {
        return metadataText(m_checkpoint, "tokenizer.ggml." + key);
    }

    bool flag(const std::string& key, bool byDefault) const
    {
        return setting(key).empty() ? byDefault : setting(key) == "true";
    }

    Error unsupported(const std::string& key) const
    {
        return inputError(
            "{} has the tokenizer.ggml.{} \"{}\", which quantloupe does not implement. Tokenize "
            "the text with another tool, and give --token-ids.",
            m_parts.source, key, excerpt(setting(key)));
    }

    /// Nothing if it names no token.
    std::optional<TokenId> specialId(const std::string& key, std::optional<TokenId> byDefault) const
    {
        const auto id = setting(key).empty() ? byDefault : parseInteger<TokenId>(setting(key));
        return id && *id >= 0 && *id < m_tokenCount ? id : std::nullopt;
    }

    void readBos(bool addsByDefault, std::optional<TokenId> defaultId)
    {
        if (!flag("add_bos_token", addsByDefault))
            return;
        m_parts.bos = specialId("bos_token_id", defaultId);
        if (!m_parts.bos)
            throw inputError("{} adds a BOS token, but its tokenizer.ggml.bos_token_id names none.",
                             m_parts.source);
    }

    void addTokens(const GgufVocabulary& vocabulary)
    {
        for (TokenId id = 0; id < m_tokenCount; ++id) {
            m_parts.model.addToken(vocabulary.tokens[id], id);
            const std::int32_t type = vocabulary.typeOf(id);
            if (type == GgufVocabulary::unknownType || type == GgufVocabulary::controlType ||
                type == GgufVocabulary::userDefinedType)
                m_parts.addedTokens.push_back({id, vocabulary.tokens[id]});
        }
    }

    const GgufWordRule& wordRule() const
    {
        const std::string name = setting("pre");
        if (const GgufWordRule* rule = findGgufWordRule(name); rule != nullptr)
            return *rule;
        if (name.empty()) {
            throw inputError(
                "{} has no tokenizer.ggml.pre, which says how text is split into words. Convert the "
                "model again, or give --token-ids.",
                m_parts.source);
        }
        throw unsupported("pre");
    }

    void readByteLevel(const GgufVocabulary& vocabulary)
    {
        const GgufWordRule& rule = wordRule();
        for (const std::string& pattern : rule.patterns)
            m_parts.preTokenizers.push_back(splittingAtPattern(pattern));
        m_parts.preTokenizers.push_back(spellingBytes());
        m_parts.isByteLevel = true;
        if (vocabulary.merges.empty())
            throw inputError("{} has a BPE tokenizer but no merges.", m_parts.source);
        // In reverse, so that a merge that is listed twice keeps its first rank.
        for (auto rank = static_cast<std::int32_t>(vocabulary.merges.size()) - 1; rank >= 0; --rank) {
            const std::string_view merge = vocabulary.merges[rank];
            const std::size_t space = merge.find(' ', 1);
            if (space == merge.npos ||
                !m_parts.model.addMerge(merge.substr(0, space), merge.substr(space + 1), rank)) {
                throw inputError("{} is damaged: its merge \"{}\" needs a token that it lacks.",
                                 m_parts.source, excerpt(merge));
            }
        }
        BpeModel::Options options;
        options.ignoresMerges = rule.ignoresMerges;
        m_parts.model.setOptions(options);
        readBos(rule.addsBos, std::nullopt);
    }

    /// SentencePiece merges any two neighbors whose sum is a token, the one with the highest score first.
    void addMergesByScore(const GgufVocabulary& vocabulary)
    {
        std::vector<float> order = vocabulary.scores;
        if (order.size() < vocabulary.tokens.size() ||
            std::ranges::any_of(order, [](float score) { return std::isnan(score); }))
            throw inputError("{} is damaged: its tokenizer lacks a score for some token.", m_parts.source);
        std::ranges::sort(order, std::greater());
        for (TokenId id = 0; id < m_tokenCount; ++id) {
            const auto rank =
                std::ranges::lower_bound(order, vocabulary.scores[id], std::greater()) - order.begin();
            const std::string_view token = vocabulary.tokens[id];
            for (std::size_t cut = 1; cut < token.size(); ++cut)
                m_parts.model.addMerge(token.substr(0, cut), token.substr(cut),
                                       static_cast<std::int32_t>(rank));
        }
    }

    void readSentencePiece(const GgufVocabulary& vocabulary)
    {
        if (flag("add_space_prefix", true))
            m_parts.normalizers.push_back(prependingNormalizer(" "));
        m_parts.normalizers.push_back(replacingNormalizer(" ", std::string(spaceMark)));
        addMergesByScore(vocabulary);
        BpeModel::Options options;
        options.fallsBackToBytes = true;
        options.unknown = specialId("unknown_token_id", 0);
        m_parts.model.setOptions(options);
        readBos(true, 1);
    }

    const Checkpoint& m_checkpoint;
    TokenizerParts m_parts;
    std::int64_t m_tokenCount = 0;
};

} // namespace

std::shared_ptr<const Tokenizer> openGgufTokenizer(const Checkpoint& checkpoint)
{
    return makeBpeTokenizer(GgufTokenizerBuilder(checkpoint).build());
}

} // namespace quantloupe
