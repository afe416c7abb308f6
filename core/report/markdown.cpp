#include "core/report/markdown.h"

#include "core/base/text.h"
#include "core/report/printable.h"

#include <algorithm>

namespace quantloupe {
namespace {

std::string onOneLine(std::string_view text)
{
    std::string line(text);
    std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
    return printableText(line);
}

bool actsInMarkdown(std::string_view word)
{
    return word.find_first_of("@#_:") != std::string_view::npos || contains(lowercase(word), "www.");
}

std::string withBackslashes(std::string_view word)
{
    std::string escaped;
    for (const char letter : word) {
        if (contains("\\`*[]<>&|~$", {&letter, 1}))
            escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

} // namespace

std::string markdownCode(std::string_view text)
{
    std::size_t longest = 0;
    std::size_t run = 0;
    for (const char letter : text) {
        run = letter == '`' ? run + 1 : 0;
        longest = std::max(longest, run);
    }
    const std::string fence(longest + 1, '`');
    const std::string padding = longest > 0 || text.empty() ? " " : "";
    return fence + padding + onOneLine(text) + padding + fence;
}

std::string markdownText(std::string_view text)
{
    const std::string line = onOneLine(text);
    std::string markdown;
    for (const std::string_view word : split(line, ' ')) {
        if (word.empty())
            continue;
        const bool startsAList = markdown.empty() && word.find_first_not_of("0123456789") == word.size() - 1;
        const bool startsARule = markdown.empty() && contains("-+=", word.substr(0, 1));
        if (!markdown.empty())
            markdown += ' ';
        const std::string_view stem = word.substr(0, word.find_last_not_of(".,;:") + 1);
        if (actsInMarkdown(stem))
            markdown.append(markdownCode(stem)).append(word.substr(stem.size()));
        else if (startsARule || (startsAList && contains(".)", word.substr(word.size() - 1))))
            markdown += markdownCode(word);
        else
            markdown += withBackslashes(word);
    }
    return markdown;
}

} // namespace quantloupe
