#include "core/tokens/json_tokenizer.h"

#include "core/base/error.h"
#include "core/base/regex.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/model/tokenizer_kinds.h"
#include "core/tokens/bpe_tokenizer.h"
#include "core/tokens/characters.h"
#include "core/tokens/tokenizer_document.h"

#include <utility>

namespace quantloupe {
namespace {

/// Gives the settings the meaning that they have in the tokenizers library.
class JsonTokenizerBuilder {
public:
    explicit JsonTokenizerBuilder(const std::string& source) { m_parts.source = source; }

    TokenizerParts build(TokenizerDocument document)
    {
        const Config& settings = document.settings;
        m_parts.model = std::move(document.model);
        readModel(configMember(settings, "model"));
        addMerges(document.mergeParts);
        for (const Config* step :
             tokenizerSteps(configMember(settings, "normalizer"), "normalizers", m_parts.source))
            addNormalizer(*step);
        for (const Config* step :
             tokenizerSteps(configMember(settings, "pre_tokenizer"), "pretokenizers", m_parts.source))
            addPreTokenizer(*step);
        for (const Config* step :
             tokenizerSteps(configMember(settings, "post_processor"), "processors", m_parts.source))
            readPostProcessor(*step);
        addAddedTokens(configMember(settings, "added_tokens"));
        return std::move(m_parts);
    }

private:
    Error unsupported(std::string_view what, std::string_view name) const
    {
        return inputError("{} has {} \"{}\", which quantloupe does not implement. Tokenize the text with "
                          "another tool, and give --token-ids.",
                          m_parts.source, what, excerpt(name));
    }

    Error wrongSetting(std::string_view key) const
    {
        return inputError("{} is damaged: its \"{}\" is missing or has a wrong value.", m_parts.source, key);
    }

    bool flag(const Config& object, std::string_view key, bool byDefault = false) const
    {
        const Config& value = configMember(object, key);
        if (!value.is_null() && !value.is_boolean())
            throw wrongSetting(key);
        return value.is_null() ? byDefault : value.get<bool>();
    }

    std::string shortText(const Config& object, std::string_view key, std::size_t longest) const
    {
        if (!configMember(object, key).is_string())
            throw wrongSetting(key);
        std::string text = configString(object, key);
        if (text.size() > longest) {
            throw inputError("{} has a \"{}\" past the limit of {}.", m_parts.source, key,
                             countText(longest, "byte"));
        }
        return text;
    }

    /// The value's place among `names`.
    template <typename Enum>
    Enum choice(const Config& object, const std::string& key,
                std::initializer_list<std::string_view> names) const
    {
        const std::string name = configString(object, key);
        const auto* found = std::ranges::find(names, name);
        if (found == names.end())
            throw unsupported("the " + key, name);
        return static_cast<Enum>(found - names.begin());
    }

    void readModel(const Config& model)
    {
        // Early files, such as GPT-2's, name no type.
        if (const std::string type = configString(model, "type"); !isAmong(type, {"BPE", ""}))
            throw unsupported("a model of the type", type);
        if (!configMember(model, "merges").is_array() || m_parts.model.size() == 0)
            throw inputError("{} has no BPE vocabulary and merges, and only BPE is read.", m_parts.source);
        if (const std::string_view key = unusualBpeSetting(model); !key.empty())
            throw unsupported("the setting", key);
        BpeModel::Options options;
        options.ignoresMerges = flag(model, "ignore_merges");
        options.fallsBackToBytes = flag(model, "byte_fallback");
        options.fusesUnknowns = flag(model, "fuse_unk");
        if (configMember(model, "unk_token").is_string())
            options.unknown = m_parts.model.find(configString(model, "unk_token"));
        m_parts.model.setOptions(options);
    }

    void addMerges(const std::vector<std::string>& parts)
    {
        for (std::size_t at = 0; at < parts.size(); at += 2) {
            if (!m_parts.model.addMerge(parts[at], parts[at + 1], static_cast<std::int32_t>(at / 2))) {
                throw inputError("{} is damaged: its merge of \"{}\" and \"{}\" needs a token that it lacks.",
                                 m_parts.source, excerpt(parts[at]), excerpt(parts[at + 1]));
            }
        }
    }

    /// The pattern of a step that looks for plain text.
    std::string plainPattern(const Config& step) const
    {
        const Config& pattern = configMember(step, "pattern");
        if (pattern.contains("Regex"))
            throw unsupported("a regular expression in its step", configString(step, "type"));
        std::string text = shortText(pattern, "String", longestStepText);
        if (text.empty())
            throw wrongSetting("pattern");
        return text;
    }

    void addNormalizer(const Config& step)
    {
        const std::string type = configString(step, "type");
        std::vector<Normalizer>& steps = m_parts.normalizers;
        if (type == "NFC") {
            steps.emplace_back(composedText);
        } else if (type == "Prepend") {
            steps.push_back(prependingNormalizer(shortText(step, "prepend", longestStepText)));
        } else if (type == "Replace") {
            std::string part = plainPattern(step);
            steps.push_back(
                replacingNormalizer(std::move(part), shortText(step, "content", longestStepText)));
        } else {
            throw unsupported("the normalizer", type);
        }
    }

    void addPreTokenizer(const Config& step)
    {
        const std::string type = configString(step, "type");
        if (type == "Split")
            addSplit(step);
        else if (type == "Digits")
            m_parts.preTokenizers.push_back(
                splittingAtPattern(flag(step, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)"));
        else if (type == "ByteLevel")
            addByteLevel(step);
        else if (type == "Metaspace")
            addMetaspace(step);
        else
            throw unsupported("the pre-tokenizer", type);
    }

    void addSplit(const Config& step)
    {
        const auto behavior = choice<SplitBehavior>(
            step, "behavior", {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
        const bool isInverted = flag(step, "invert");
        const std::string pattern = configString(configMember(step, "pattern"), "Regex");
        try {
            m_parts.preTokenizers.push_back(pattern.empty()
                                                ? splittingAtText(plainPattern(step), behavior, isInverted)
                                                : splittingAtPattern(pattern, behavior, isInverted));
        } catch (const Regex::Failure& failure) {
            throw inputError("{} has a Split pattern that quantloupe cannot run: {}.", m_parts.source,
                             failure.what());
        }
    }

    void addByteLevel(const Config& step)
    {
        if (std::exchange(m_parts.isByteLevel, true))
            throw unsupported("a second pre-tokenizer of the type", "ByteLevel");
        if (flag(step, "add_prefix_space"))
            m_parts.preTokenizers.push_back(markingSpaces(" ", PrependScheme::Always));
        if (flag(step, "use_regex", true))
            m_parts.preTokenizers.push_back(splittingAtPattern(gpt2WordPattern));
        m_parts.preTokenizers.push_back(spellingBytes());
    }

    void addMetaspace(const Config& step)
    {
        if (std::exchange(m_hasMetaspace, true))
            throw unsupported("a second pre-tokenizer of the type", "Metaspace");
        const std::string mark = configString(step, "replacement");
        if (mark.empty() || firstCharacter(mark).bytes != mark)
            throw wrongSetting("replacement");
        PrependScheme scheme =
            flag(step, "add_prefix_space", true) ? PrependScheme::Always : PrependScheme::Never;
        if (step.contains("prepend_scheme"))
            scheme = choice<PrependScheme>(step, "prepend_scheme", {"always", "first", "never"});
        m_parts.preTokenizers.push_back(markingSpaces(mark, scheme));
        if (flag(step, "split", true))
            m_parts.preTokenizers.push_back(splittingAtText(mark, SplitBehavior::MergedWithNext));
    }

    void readPostProcessor(const Config& step)
    {
        const std::string type = configString(step, "type");
        if (type == "ByteLevel")
            return; // It changes only offsets.
        if (type != "TemplateProcessing")
            throw unsupported("the post-processor", type);
        if (!configMember(step, "single").is_array())
            throw wrongSetting("single");
        for (const Config& item : configMember(step, "single")) {
            if (item.contains("Sequence"))
                return;
            const std::string name = configString(configMember(item, "SpecialToken"), "id");
            const Config& ids = configMember(configMember(configMember(step, "special_tokens"), name), "ids");
            if (!ids.is_array() || ids.empty() || !ids[0].is_number_unsigned() || ids[0] > INT32_MAX)
                throw wrongSetting("special_tokens");
            if (m_parts.bos || ids.size() > 1)
                throw unsupported("several tokens before the text in its post-processor", type);
            m_parts.bos = ids[0].get<TokenId>();
        }
    }

    void addAddedTokens(const Config& list)
    {
        constexpr std::size_t longestAddedToken = 1024;
        if (!list.is_null() && !list.is_array())
            throw wrongSetting("added_tokens");
        // The library ignores the stated ids. A new token takes the first id after the vocabulary that is
        // free.
        std::unordered_map<std::string, TokenId> newIds;
        for (const Config& entry : list) {
            AddedToken token;
            token.content = shortText(entry, "content", longestAddedToken);
            if (token.content.empty())
                continue;
            const auto known = m_parts.model.find(token.content);
            const auto free = static_cast<TokenId>(m_parts.model.size() + newIds.size());
            token.id = known ? *known : newIds.try_emplace(token.content, free).first->second;
            token.isNormalized = flag(entry, "normalized");
            token.stripsLeft = flag(entry, "lstrip");
            token.stripsRight = flag(entry, "rstrip");
            token.isSingleWord = flag(entry, "single_word");
            m_parts.addedTokens.push_back(std::move(token));
        }
    }

    static constexpr std::size_t longestStepText = 32;

    TokenizerParts m_parts;
    bool m_hasMetaspace = false;
};

} // namespace

std::shared_ptr<const Tokenizer> openJsonTokenizer(std::string_view text, const std::string& source)
{
    return makeBpeTokenizer(JsonTokenizerBuilder(source).build(parseTokenizerDocument(text, source)));
}

} // namespace quantloupe
