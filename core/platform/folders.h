#pragma once

// What `fs` cannot do with folders and the names in them.

#include "core/platform/file_system.h"

#include <system_error>
#include <vector>

namespace quantloupe {

/// In any order. After a failure, those that were listed before it.
std::vector<fs::path> listFolder(const fs::path& folder, std::error_code& error);
/// Returns the reason if this user may not create files in the folder.
[[nodiscard]] std::error_code checkFolderIsWritable(const fs::path& folder);
/// Returns the reason if it is plain already that no file can take this name: the system forbids the name, or
/// another program holds a file of that name.
[[nodiscard]] std::error_code checkNameIsUsable(const fs::path& file);
/// Gives other users no more access to `file` than they have to `earlier`, if that exists.
void keepAsPrivateAs(const fs::path& file, const fs::path& earlier);
/// Waits until the folder's names are on the disk. A file system that cannot do that is no failure.
[[nodiscard]] std::error_code flushFolderToDisk(const fs::path& folder);
/// Leaves a file, a link, and a folder that is not empty as they are.
void removeFolderIfEmpty(const fs::path& folder);
/// Whether both paths exist, and a rename can move a file between them.
bool shareFileSystem(const fs::path& a, const fs::path& b);

/// Creates a folder in the temporary folder that only this user may enter. Throws an output Error.
fs::path createPrivateTemporaryFolder();

} // namespace quantloupe
