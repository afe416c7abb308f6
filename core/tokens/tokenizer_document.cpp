#include "core/tokens/tokenizer_document.h"

#include "core/base/error.h"
#include "core/base/json_walk.h"
#include "core/base/text.h"
#include "core/containers/gguf_vocabulary.h"

namespace quantloupe {
namespace {

class TokenizerDocumentReader {
public:
    TokenizerDocumentReader(TokenizerDocument& document, const std::string& source)
        : m_document(document), m_source(source)
    {
    }

    void visit(const JsonEvent& event)
    {
        const bool isInList = event.path.size() > 2 && event.path[0] == "model";
        if (isInList && event.path[1] == "vocab")
            addToken(event);
        else if (isInList && event.path[1] == "merges")
            addMergePart(event);
        else if (event.kind == Kind::End)
            m_open.pop_back();
        else
            addSetting(event);
    }

private:
    using Kind = JsonEvent::Kind;
    static constexpr std::uint64_t mostItems = GgufVocabulary::mostTokens;

    void requireWithinLimit(std::uint64_t index, std::string_view noun) const
    {
        if (index >= mostItems)
            throw inputError("{} is past the limit of {}.", m_source, countText(mostItems, noun));
    }

    void addToken(const JsonEvent& event)
    {
        // Other types of model have a list here. They are refused later, by their name.
        if (!m_open.back()->is_object())
            return;
        if (event.kind != Kind::Count)
            throw inputError("{} is damaged: its token \"{}\" has no id.", m_source, excerpt(event.path[2]));
        requireWithinLimit(std::max(event.count, m_tokens++), "token");
        m_document.model.addToken(event.path[2], static_cast<TokenId>(event.count));
    }

    /// A merge is "a b", or ["a", "b"].
    void addMergePart(const JsonEvent& event)
    {
        std::vector<std::string>& parts = m_document.mergeParts;
        const bool isWhole = event.path.size() == 3;
        if (isWhole && event.kind == Kind::Array)
            return;
        if (event.kind == Kind::String && !isWhole) {
            parts.emplace_back(event.text);
        } else if (event.kind == Kind::String) {
            if (event.text.starts_with("#version"))
                return;
            for (const std::string_view part : split(event.text, ' '))
                parts.emplace_back(part);
        }
        const std::size_t expected = 2 * (m_merges + 1);
        if (isWhole ? parts.size() != expected : event.kind != Kind::String || parts.size() > expected)
            throw inputError("{} is damaged: its merge {} is no pair of tokens.", m_source,
                             countText(m_merges + 1));
        if (isWhole)
            requireWithinLimit(m_merges++, "merge");
    }

    Config valueOf(const JsonEvent& event) const
    {
        switch (event.kind) {
        case Kind::Object:
            return Config::object();
        case Kind::Array:
            return Config::array();
        case Kind::String:
            return event.text;
        case Kind::Count:
            return event.count;
        case Kind::Null:
            return nullptr;
        default:
            return event.text.empty() ? Config(event.kind == Kind::True) : parseConfig(event.text, m_source);
        }
    }

    void addSetting(const JsonEvent& event)
    {
        requireWithinLimit(m_settings++, "setting");
        Config& place = m_open.empty()              ? m_document.settings
                        : m_open.back()->is_array() ? m_open.back()->emplace_back()
                                                    : (*m_open.back())[event.path.back()];
        place = valueOf(event);
        if (place.is_structured())
            m_open.push_back(&place);
    }

    TokenizerDocument& m_document;
    const std::string& m_source;
    std::vector<Config*> m_open; ///< The objects and arrays that have not ended.
    std::uint64_t m_tokens = 0;
    std::uint64_t m_merges = 0;
    std::uint64_t m_settings = 0;
};

} // namespace

std::vector<const Config*> tokenizerSteps(const Config& step, std::string_view listKey,
                                          const std::string& source)
{
    constexpr std::size_t mostSteps = 32;
    if (step.is_null())
        return {};
    if (configString(step, "type") != "Sequence")
        return {&step};
    if (!configMember(step, listKey).is_array())
        throw inputError("{} is damaged: its \"{}\" is missing or has a wrong value.", source, listKey);
    std::vector<const Config*> steps;
    for (const Config& inner : configMember(step, listKey))
        std::ranges::copy(tokenizerSteps(inner, listKey, source), std::back_inserter(steps));
    if (steps.size() > mostSteps)
        throw inputError("{} is past the limit of {} {}.", source, mostSteps, listKey);
    return steps;
}

std::string_view unusualBpeSetting(const Config& model)
{
    for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
        const Config& value = configMember(model, key);
        if (!value.is_null() && value != Config(0) && value != Config(""))
            return key;
    }
    return {};
}

TokenizerDocument parseTokenizerDocument(std::string_view text, const std::string& source)
{
    TokenizerDocument document;
    TokenizerDocumentReader reader(document, source);
    walkJson(text, source, [&](const JsonEvent& event) { reader.visit(event); });
    return document;
}

} // namespace quantloupe
