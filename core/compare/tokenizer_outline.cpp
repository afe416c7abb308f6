#include "core/compare/tokenizer_outline.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compare/companion_files.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Several times the largest vocabulary.
constexpr std::size_t mostTokens = 2'000'000;

class TokenizerOutliner final : public nlohmann::json_sax<Config> {
public:
    explicit TokenizerOutliner(const ByteSource& file) : m_file(file) {}

    TokenizerOutline take() { return std::move(m_outline); }

    bool null() override { return true; }
    bool boolean(bool) override { return true; }
    bool number_integer(number_integer_t) override { return true; }
    bool number_float(number_float_t, const string_t&) override { return true; }
    bool binary(binary_t&) override { return true; }
    bool start_object(std::size_t) override { return descend(); }
    bool start_array(std::size_t) override { return descend(); }
    bool end_array() override { return ascend(); }

    bool end_object() override
    {
        if (m_path.size() == 3 && isAt(0, "added_tokens"))
            addToken(m_addedId, m_addedText);
        return ascend();
    }

    bool key(string_t& text) override
    {
        m_path.back() = text;
        return true;
    }

    bool number_unsigned(number_unsigned_t number) override
    {
        if (isAt(0, "model") && isAt(1, "vocab") && m_path.size() == 3)
            addToken(number, m_path.back());
        else if (isAt(0, "added_tokens") && isAt(2, "id"))
            m_addedId = number;
        else if (isAt(0, "truncation") && isAt(1, "max_length"))
            m_outline.truncation = std::to_string(number);
        return true;
    }

    bool string(string_t& text) override
    {
        if (isAt(0, "model") && isAt(1, "vocab")) {
            addToken(m_listedTokens++, text);
        } else if (isAt(0, "model") && isAt(1, "merges")) {
            // A merge is "a b" in older files, and ["a", "b"] in newer ones.
            for (const std::string_view part : split(text, ' '))
                m_outline.mergesHash = (m_outline.mergesHash * 31) + std::hash<std::string_view>()(part);
        } else if (isAt(0, "added_tokens") && isAt(2, "content")) {
            m_addedText = text;
        } else if (isAt(0, "normalizer") || isAt(0, "pre_tokenizer")) {
            if (isAmong(m_path.back(), {"type", "Regex", "String"}) && text != "Sequence")
                m_steps[m_path.front()].append(" ").append(text);
        } else if (isAt(0, "post_processor") && m_path.size() > 4 && isAt(m_path.size() - 4, "single") &&
                   isAt(m_path.size() - 2, "SpecialToken")) {
            m_outline.framing.append(m_outline.framing.empty() ? "" : " ").append(text);
        }
        return true;
    }

    bool parse_error(std::size_t, const std::string&, const Config::exception& error) override
    {
        throw inputError("{} is not valid JSON: {}.", m_file.name(), syntaxErrorText(error));
    }

private:
    bool isAt(std::size_t depth, std::string_view name) const { return depth < m_path.size() && m_path[depth] == name; }

    bool descend()
    {
        if (std::ssize(m_path) >= maxJsonDepth)
            throw inputError("{} nests deeper than the limit of {}.", m_file.name(), maxJsonDepth);
        m_path.emplace_back();
        return true;
    }

    bool ascend()
    {
        m_path.pop_back();
        if (m_path.empty())
            m_outline.steps = trimmed(m_steps["normalizer"] + m_steps["pre_tokenizer"]);
        return true;
    }

    void addToken(std::uint64_t id, const std::string& text)
    {
        if (m_outline.tokens.size() >= mostTokens)
            throw inputError("{} has more than the limit of {}.", m_file.name(), countText(mostTokens, "token"));
        m_outline.tokens[id] = text;
    }

    const ByteSource& m_file;
    TokenizerOutline m_outline;
    std::vector<std::string> m_path; ///< The current key at each depth; empty in an array.
    std::map<std::string, std::string> m_steps;
    std::uint64_t m_listedTokens = 0;
    std::uint64_t m_addedId = 0;
    std::string m_addedText;
};

} // namespace

TokenizerOutline outlineTokenizer(const ByteSource& file)
{
    TokenizerOutliner outliner(file);
    Config::sax_parse(companionText(file), &outliner);
    return outliner.take();
}

} // namespace quantloupe
