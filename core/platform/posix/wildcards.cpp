#include "core/platform/wildcards.h"

#include <fnmatch.h>

namespace quantloupe {

bool matchesWildcards(const std::string& text, const std::string& pattern)
{
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

} // namespace quantloupe
