#pragma once

// Text from a checkpoint as GitHub-flavoured Markdown that shows it, on one line, and does nothing else.

#include <string>
#include <string_view>

namespace quantloupe {

std::string markdownCode(std::string_view text);
/// Words that would become links, mentions or emoji in spite of backslashes are set as code.
std::string markdownText(std::string_view text);

} // namespace quantloupe
