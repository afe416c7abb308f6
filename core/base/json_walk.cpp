#include "core/base/json_walk.h"

#include "core/base/json.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

class JsonWalker final : public Config::json_sax_t {
public:
    JsonWalker(const std::string& source, const std::function<void(const JsonEvent&)>& visit)
        : m_source(source), m_visit(visit)
    {
    }

    bool null() override { return report(Kind::Null); }
    bool boolean(bool value) override { return report(value ? Kind::True : Kind::Other); }
    bool number_integer(number_integer_t) override { return report(Kind::Other); }
    bool number_unsigned(number_unsigned_t count) override { return report(Kind::Count, {}, count); }
    bool number_float(number_float_t, const string_t& text) override { return report(Kind::Other, text); }
    bool binary(binary_t&) override { return report(Kind::Other); }
    bool string(string_t& text) override { return report(Kind::String, text); }
    bool start_object(std::size_t) override { return enter(Kind::Object); }
    bool start_array(std::size_t) override { return enter(Kind::Array); }
    bool end_object() override { return leave(); }
    bool end_array() override { return leave(); }

    bool key(string_t& name) override
    {
        m_path.back() = name;
        return true;
    }

    bool parse_error(std::size_t, const std::string&, const Config::exception& error) override
    {
        throw inputError("{} is not valid JSON: {}.", m_source, syntaxErrorText(error));
    }

private:
    using Kind = JsonEvent::Kind;

    bool report(Kind kind, std::string_view text = {}, std::uint64_t count = 0)
    {
        m_visit({kind, m_path, text, count});
        return true;
    }

    bool enter(Kind kind)
    {
        if (m_path.size() == maxJsonDepth)
            throw readObstacle("{} is nested past the limit of {} levels.", m_source, maxJsonDepth);
        report(kind);
        m_path.emplace_back();
        return true;
    }

    bool leave()
    {
        m_path.pop_back();
        return report(Kind::End);
    }

    const std::string& m_source;
    const std::function<void(const JsonEvent&)>& m_visit;
    std::vector<std::string> m_path;
};

/// The parser keeps several copies of a token, so one of any length would take many times the file's size.
void requireShortTokens(std::string_view text, const std::string& source)
{
    for (std::size_t start = 0; text.size() - start > maxJsonTokenBytes;) {
        const std::string_view window = text.substr(start, maxJsonTokenBytes);
        std::size_t quote = window.rfind('"');
        while (quote != std::string_view::npos && quote > 0 && window[quote - 1] == '\\')
            quote = window.rfind('"', quote - 1);
        if (quote == std::string_view::npos)
            throw readObstacle("{} has a string or a list past the limit of {}.", source,
                               bytesText(maxJsonTokenBytes));
        start += quote + 1;
    }
}

} // namespace

void walkJson(std::string_view text, const std::string& source,
              const std::function<void(const JsonEvent&)>& visit)
{
    // The parser takes a NUL for the end of the text, and would not see what follows.
    if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos)
        throw inputError("{} is not valid JSON: byte {} of it is zero.", source, nul);
    requireShortTokens(text, source);
    JsonWalker walker(source, visit);
    Config::sax_parse(text, &walker);
}

} // namespace quantloupe
