#pragma once

// `fs` is std::filesystem, except on Windows, where a namespace with the same names takes its place.

#include <filesystem>

#ifdef _WIN32
#include "core/platform/windows/file_operations.h"
#else
namespace quantloupe {
namespace fs = std::filesystem;
}
#endif

namespace quantloupe {

/// Whether a name that a file gives for another stays within the folder that it is joined to.
inline bool staysInFolder(const fs::path& name)
{
    for (const fs::path& step : name) {
        if (step == "..")
            return false;
    }
    return !name.has_root_path();
}

} // namespace quantloupe
