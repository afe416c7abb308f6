#pragma once

#include "core/report/text_sink.h"

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace quantloupe::cli {

enum class Style : std::uint8_t { Plain, Bold, Dim, Accent, Good, Warning, Bad };

/// Text from anywhere, a file included. What a terminal would obey is spelled out instead: "\x1b".
class Span {
public:
    Span(std::string_view text, Style style = Style::Plain);
    Span(const std::string& text, Style style = Style::Plain) : Span(std::string_view(text), style) {}
    Span(const char* text, Style style = Style::Plain) : Span(std::string_view(text), style) {}

    const std::string& text() const { return m_text; }
    Style style() const { return m_style; }
    /// In a terminal's columns.
    int width() const { return m_width; }

private:
    std::string m_text;
    Style m_style;
    int m_width = 0;
};

using Line = std::vector<Span>;

/// Nothing if `count` is not positive.
std::string repeated(std::string_view text, int count);
inline std::string spaces(int count)
{
    return repeated(" ", count);
}

/// Standard output or standard error. A failed write throws an output Error.
class Console {
public:
    explicit Console(std::FILE* stream);
    /// Appends to `text` instead.
    explicit Console(std::string& text) : m_text(&text) {}

    /// Whether it is a terminal that can move its cursor.
    bool interactive() const { return m_interactive; }
    /// In columns. What is not a terminal is wide enough for any table.
    int width() const;

    void line(const Line& spans = {});
    /// Wraps `text` at spaces, in a column to the right of `label`.
    void paragraph(const Line& label, std::string_view text, Style style = Style::Plain);
    /// Draws over the current line, and stays on it.
    void overwrite(const Line& spans);

    /// Unescaped, so only for the program's own text and for JSON.
    void write(std::string_view text);
    TextSink sink();
    void flush();

private:
    std::string render(const Line& spans) const;

    std::FILE* m_stream = nullptr;
    std::string* m_text = nullptr;
    bool m_interactive = false;
    bool m_colored = false;
};

} // namespace quantloupe::cli
