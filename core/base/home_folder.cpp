#include "core/base/home_folder.h"

#include "core/base/error.h"

#include <cstdlib>

namespace quantloupe {

std::string withHomeExpanded(const std::string& path)
{
    if (path != "~" && !path.starts_with("~/"))
        return path;
    const char* home = std::getenv("HOME");
    if (home == nullptr || *home == '\0')
        throw usageError("Cannot find {}, because HOME is not set; give the whole path.", path);
    return home + path.substr(1);
}

} // namespace quantloupe
