#pragma once

#include <string>

namespace quantloupe {

/// Replaces a leading `~/` by the user's home folder. A shell does not do that in `--output=~/out` or within
/// quotes. Throws a usage Error if the home folder is needed and unknown.
std::string withHomeExpanded(const std::string& path);

} // namespace quantloupe
