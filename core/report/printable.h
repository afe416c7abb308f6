#pragma once

#include <string>
#include <string_view>

namespace quantloupe {

/// Makes text from a file valid UTF-8 that no terminal or viewer obeys. Each invalid byte becomes U+FFFD.
/// Control characters and changes of direction are spelled out, as in "\x1b". Tabs and line feeds stay.
std::string printableText(std::string_view text);

} // namespace quantloupe
