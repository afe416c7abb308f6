#include "app/cli/console.h"

#include "core/base/error.h"
#include "core/base/utf8.h"
#include "core/platform/environment.h"
#include "core/platform/terminal.h"
#include "core/platform/this_process.h"

#include <algorithm>
#include <array>
#include <limits>
#include <system_error>

namespace quantloupe::cli {
namespace {

constexpr int proseWidth = 100;
constexpr int narrowestProse = 24;

/// In the order of Style.
constexpr std::array<std::string_view, 7> styleCodes = {"", "1", "2", "36", "32", "33", "31"};

std::string variableOrEmpty(const char* name)
{
    return environmentVariable(name).value_or("");
}

void requireWritten(std::error_code cause)
{
    if (cause == std::errc::broken_pipe)
        endForClosedPipe();
    if (cause)
        throw outputError("Cannot write the output: {}.", cause.message());
}

/// Open MPI gives each rank a pseudo-terminal, even where its own output goes to a log.
bool isUsersTerminal(std::FILE* stream)
{
    return isTerminal(stream) && variableOrEmpty("TERM") != "dumb" &&
           variableOrEmpty("OMPI_COMM_WORLD_RANK").empty();
}

} // namespace

Span::Span(std::string_view text, Style style) : m_style(style)
{
    while (!text.empty()) {
        const Utf8Character character = firstCharacter(text);
        if (character.isPrintable()) {
            m_text += character.bytes;
            m_width += character.columns();
        } else {
            const std::string escapes = hexEscapes(character.bytes);
            m_text += escapes;
            m_width += static_cast<int>(escapes.size());
        }
        text.remove_prefix(character.bytes.size());
    }
}

std::string repeated(std::string_view text, int count)
{
    std::string all;
    for (int index = 0; index < count; ++index)
        all += text;
    return all;
}

Console::Console(std::FILE* stream)
    : m_stream(stream), m_interactive(isUsersTerminal(stream)),
      m_colored(m_interactive && variableOrEmpty("NO_COLOR").empty())
{
}

int Console::width() const
{
    const std::optional<int> columns = m_stream != nullptr ? terminalColumns(m_stream) : std::nullopt;
    if (!columns)
        return std::numeric_limits<int>::max();
    return *columns > 0 ? *columns : 80;
}

void Console::line(const Line& spans)
{
    write(render(spans) + "\n");
}

void Console::paragraph(const Line& label, std::string_view text, Style style)
{
    int indent = 0;
    for (const Span& span : label)
        indent += span.width();
    const int room = std::max(std::min(width(), proseWidth) - indent, narrowestProse);

    Line current = label;
    std::string words;
    int used = 0;
    while (!text.empty()) {
        std::size_t end = text.find(' ');
        if (end != std::string_view::npos && text.substr(end).starts_with(" dB")) // It stays with its number.
            end = text.find(' ', end + 1);
        const Span word(text.substr(0, end));
        text.remove_prefix(std::min(end, text.size() - 1) + 1);
        if (used > 0 && used + 1 + word.width() > room) {
            current.emplace_back(words, style);
            line(current);
            current = {spaces(indent)};
            words.clear();
            used = 0;
        }
        words += (used > 0 ? " " : "") + word.text();
        used += (used > 0 ? 1 : 0) + word.width();
    }
    current.emplace_back(words, style);
    line(current);
}

void Console::overwrite(const Line& spans)
{
    // Decoration is not worth failing a job for.
    std::ignore = writeToStream(m_stream, "\r" + render(spans) + "\x1b[K");
}

void Console::write(std::string_view text)
{
    if (m_text != nullptr)
        m_text->append(text);
    else if (!text.empty())
        requireWritten(writeToStream(m_stream, text));
}

TextSink Console::sink()
{
    return [this](std::string_view text) { write(text); };
}

void Console::flush()
{
    if (m_stream != nullptr)
        requireWritten(flushStream(m_stream));
}

std::string Console::render(const Line& spans) const
{
    std::string text;
    for (const Span& span : spans) {
        const std::string_view code = styleCodes.at(static_cast<std::size_t>(span.style()));
        text +=
            m_colored && !code.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", code, span.text()) : span.text();
    }
    return text;
}

} // namespace quantloupe::cli
