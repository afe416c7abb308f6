#pragma once

// What std::filesystem cannot do with folders.

#include <filesystem>
#include <system_error>

namespace quantloupe {

/// Returns the reason if this user may not create files in the folder.
[[nodiscard]] std::error_code checkFolderIsWritable(const std::filesystem::path& folder);
/// Waits until the folder's names are on the disk. A file system that cannot do that is no failure.
[[nodiscard]] std::error_code flushFolderToDisk(const std::filesystem::path& folder);
/// Leaves a file, a link, and a folder that is not empty as they are.
void removeFolderIfEmpty(const std::filesystem::path& folder);
/// Whether both paths exist, and a rename can move a file between them.
bool shareFileSystem(const std::filesystem::path& a, const std::filesystem::path& b);

/// Creates a folder in the temporary folder that only this user may enter. Throws an output Error.
std::filesystem::path createPrivateTemporaryFolder();

} // namespace quantloupe
