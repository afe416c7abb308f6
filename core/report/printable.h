#pragma once

#include <string>
#include <string_view>

namespace quantloupe {

/// Text from a file as valid UTF-8 that no terminal or viewer obeys. Other bytes become U+FFFD, and control
/// characters and changes of direction are spelled out, "\x1b", but for tabs and line feeds.
std::string printableText(std::string_view text);

} // namespace quantloupe
