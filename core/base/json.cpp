#include "core/base/json.h"

#include "core/base/byte_source.h"
#include "core/base/json_walk.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr std::array<std::string_view, 3> pythonNumbers{"NaN", "Infinity", "-Infinity"};

std::string markedString(std::string_view pythonNumber)
{
    return fmt::format(R"("\u0001{}")", pythonNumber);
}

void requireConfigSize(std::uint64_t bytes, const std::string& source)
{
    if (bytes > maxConfigBytes) {
        throw readObstacle("{} is {}, past the limit of {} for a config.", source, bytesText(bytes),
                           bytesText(maxConfigBytes));
    }
}

/// The length of the string literal that `text` starts with.
std::size_t literalLength(std::string_view text)
{
    std::size_t end = 1;
    while (end < text.size() && text[end] != '"')
        end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
}

} // namespace

std::string withPythonNumbersQuoted(std::string_view text, const std::string& source, std::size_t maxValues)
{
    std::string strict;
    int depth = 0;
    std::size_t values = 0;
    while (!text.empty()) {
        const char next = text.front();
        const auto* number =
            next != 'N' && next != 'I' && next != '-'
                ? pythonNumbers.end()
                : std::ranges::find_if(pythonNumbers, [&](auto word) { return text.starts_with(word); });
        if (number != pythonNumbers.end()) {
            strict += markedString(*number);
            text.remove_prefix(number->size());
            continue;
        }
        const bool opens = next == '[' || next == '{';
        depth += (opens ? 1 : 0) - (next == ']' || next == '}' ? 1 : 0);
        values += opens || next == ',' ? 1 : 0;
        if (depth > maxJsonDepth)
            throw readObstacle("{} is nested past the limit of {} levels.", source, maxJsonDepth);
        if (values > maxValues)
            throw readObstacle("{} is past the limit of {} values.", source, countText(maxValues));
        const std::size_t length = next == '"' ? literalLength(text) : 1;
        strict += text.substr(0, length);
        text.remove_prefix(length);
    }
    return strict;
}

Config parseConfig(std::string_view text, const std::string& source)
{
    requireConfigSize(text.size(), source);
    try {
        return Config::parse(withPythonNumbersQuoted(text, source));
    } catch (const Config::exception& error) {
        throw inputError("{} is not valid JSON: {}.", source, syntaxErrorText(error));
    }
}

Config readConfig(const fs::path& path)
{
    const auto file = openFile(path);
    requireConfigSize(file->size(), file->name());
    return parseConfig(file->readText(0, file->size()), file->name());
}

std::string configText(const Config& value, int indent)
{
    std::string text =
        value.dump(indent, ' ', false, Config::error_handler_t::replace) + (indent < 0 ? "" : "\n");
    for (const std::string_view number : pythonNumbers) {
        const std::string marked = markedString(number);
        std::string restored;
        std::size_t copied = 0;
        for (auto at = text.find(marked); at != std::string::npos; at = text.find(marked, copied)) {
            restored.append(text, copied, at - copied).append(number);
            copied = at + marked.size();
        }
        text = restored.append(text, copied);
    }
    return text;
}

void appendJsonString(std::string& text, std::string_view value)
{
    const auto needsEscape = [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
    // Counting has no early exit, so the compiler does it in vectors.
    if (std::ranges::count_if(value, needsEscape) == 0)
        text.append(1, '"').append(value).append(1, '"');
    else
        text += Config(value).dump(-1, ' ', false, Config::error_handler_t::replace);
}

const Config& configMember(const Config& object, std::string_view key)
{
    static const Config null;
    const auto member = object.find(key);
    return member == object.end() ? null : *member;
}

std::string configString(const Config& object, std::string_view key)
{
    const Config& member = configMember(object, key);
    return member.is_string() ? member.get<std::string>() : std::string();
}

std::string syntaxErrorText(const std::exception& error)
{
    std::string_view text = error.what();
    text.remove_prefix(text.find("] ") + 2);
    // What was last read may be megabytes of binary data.
    return excerpt(text.substr(0, text.find("; last read")));
}

} // namespace quantloupe
