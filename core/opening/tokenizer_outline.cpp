#include "core/opening/tokenizer_outline.h"

#include "core/base/error.h"
#include "core/base/json_walk.h"
#include "core/base/text.h"
#include "core/opening/companion_files.h"

#include <utility>

namespace quantloupe {
namespace {

/// Several times the largest vocabulary.
constexpr std::size_t mostTokens = 2'000'000;

class TokenizerOutliner {
public:
    void visit(const JsonEvent& event)
    {
        if (event.path.size() < 2)
            return;
        const std::string& section = event.path.front();
        if (section == "model")
            visitModel(event);
        else if (section == "added_tokens")
            visitAddedToken(event);
        else if (section == "truncation" && event.path[1] == "max_length")
            m_outline.truncation = std::to_string(event.count);
        else if (event.kind == JsonEvent::Kind::String)
            visitStep(event);
    }

    std::size_t tokens() const { return m_outline.tokens.size(); }

    TokenizerOutline take()
    {
        m_outline.steps = trimmed(m_steps["normalizer"] + m_steps["pre_tokenizer"]);
        return std::move(m_outline);
    }

private:
    void visitModel(const JsonEvent& event)
    {
        const bool isText = event.kind == JsonEvent::Kind::String;
        if (event.path[1] == "vocab" && isText) {
            m_outline.tokens[m_listedTokens++] = event.text;
        } else if (event.path[1] == "vocab" && event.path.size() == 3 &&
                   event.kind == JsonEvent::Kind::Count) {
            m_outline.tokens.insert_or_assign(m_outline.tokens.end(), event.count, event.path.back());
        } else if (event.path[1] == "merges" && isText) {
            // A merge is "a b" in older files, and ["a", "b"] in newer ones.
            for (const std::string_view part : split(event.text, ' '))
                m_outline.mergesHash = (m_outline.mergesHash * 31) + std::hash<std::string_view>()(part);
        }
    }

    void visitAddedToken(const JsonEvent& event)
    {
        if (event.path.back() == "id")
            m_addedId = event.count;
        else if (event.path.back() == "content")
            m_addedText = event.text;
        else if (event.path.back() == "special")
            m_isAddedSpecial = event.kind == JsonEvent::Kind::True;
        else if (event.kind == JsonEvent::Kind::End)
            finishAddedToken();
    }

    void finishAddedToken()
    {
        m_outline.tokens[m_addedId] = m_addedText;
        if (std::exchange(m_isAddedSpecial, false))
            m_outline.specialIds.insert(m_addedId);
    }

    void visitStep(const JsonEvent& event)
    {
        const auto& path = event.path;
        if (isAmong(path.back(), {"type", "Regex", "String"}) && event.text != "Sequence")
            m_steps[path.front()].append(" ").append(event.text);
        else if (path.size() > 4 && path.end()[-4] == "single" && path.end()[-2] == "SpecialToken")
            m_outline.framing.append(m_outline.framing.empty() ? "" : " ").append(event.text);
    }

    TokenizerOutline m_outline;
    std::map<std::string, std::string> m_steps; ///< By section.
    std::uint64_t m_listedTokens = 0;
    std::uint64_t m_addedId = 0;
    std::string m_addedText;
    bool m_isAddedSpecial = false;
};

} // namespace

TokenizerOutline outlineTokenizer(const ByteSource& file)
{
    TokenizerOutliner outliner;
    walkJson(companionText(file), file.name(), [&](const JsonEvent& event) {
        outliner.visit(event);
        if (outliner.tokens() > mostTokens)
            throw inputError("{} is past the limit of {}.", file.name(), countText(mostTokens, "token"));
    });
    return outliner.take();
}

} // namespace quantloupe
