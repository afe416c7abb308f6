#include "core/base/home_folder.h"

#include "core/base/error.h"
#include "core/platform/environment.h"
#include "core/platform/file_system.h"

namespace quantloupe {

std::string withHomeExpanded(const std::string& path)
{
    if (path != "~" && !fs::path(path).string().starts_with("~/"))
        return path;
    const std::string home = homeFolder().value_or("");
    if (home.empty())
        throw usageError("Cannot find {}, because HOME is not set; give the whole path.", path);
    return home + path.substr(1);
}

} // namespace quantloupe
