#pragma once

#include <string>

namespace quantloupe {

/// Whether a shell's pattern of `*`, `?` and `[...]` matches all of `text`. A slash is an ordinary character.
bool matchesWildcards(const std::string& text, const std::string& pattern);

} // namespace quantloupe
