#pragma once

#include "core/platform/file_system.h"
#include "core/platform/folders.h"
#include "core/platform/system_file.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

/// A new file, which any number of threads may write at any position.
class OutputFile {
public:
    /// `shownAs` is the name that it will have in the end, for messages. The umask narrows `access`.
    OutputFile(const fs::path& path, std::string shownAs, fs::perms access = fs::perms::all);
    /// For adding to a file that this job has just written.
    static OutputFile reopen(const fs::path& path);

    void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
    void write(std::uint64_t offset, std::string_view text) const;
    /// Waits until the bytes are on the disk, so that a crash cannot leave a whole-looking file with holes.
    void finish();

private:
    explicit OutputFile(std::string shownAs) : m_shownAs(std::move(shownAs)) {}

    SystemFile m_file;
    std::string m_shownAs;
};

/// In the name of every file and folder that is still being written.
inline constexpr std::string_view partialMark = ".quantloupe-partial";
bool isPartialOutput(const fs::path& path);

/// Whether anything has that name, even a link that leads nowhere.
bool isTaken(const fs::path& path);
/// The path, or the nearest folder above it, that exists.
fs::path nearestExisting(fs::path path);
/// Its size and time of change, which a rename keeps. A link is not followed. Empty if it is absent.
std::string fileStamp(const fs::path& path);

/// Runs file system calls, and throws an output Error that names `destination` if one fails.
void whileWriting(const fs::path& destination, const std::function<void()>& action);
/// Waits until the folder's names are on the disk, where its file system can.
void syncFolder(const fs::path& folder);

/// Writes or replaces a small file of a work folder, whole or not at all. Files that the user names go
/// through writeToDestination().
void writeWholeFile(const fs::path& path, std::string_view bytes);

/// The space left on the file system that holds `path`, or would hold it.
std::uint64_t freeBytesAt(const fs::path& path);

} // namespace quantloupe
