#pragma once

#include "core/base/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

/// A new file, which any number of threads may write at any position.
class OutputFile {
public:
    /// `shownAs` is the name that it will have in the end, for messages.
    OutputFile(const std::filesystem::path& path, std::string shownAs);

    void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
    void write(std::uint64_t offset, std::string_view text) const;
    /// Waits until the bytes are on the disk, so that a crash cannot leave a whole-looking file with holes.
    void finish();

private:
    Descriptor m_file;
    std::string m_shownAs;
};

/// Files that are written in a hidden folder and appear by rename. Without commit(), nothing is left.
class StagedFolder {
public:
    /// Also removes what runs that were killed have left in the same place.
    explicit StagedFolder(const std::filesystem::path& destination);
    StagedFolder(const StagedFolder&) = delete;
    StagedFolder& operator=(const StagedFolder&) = delete;
    ~StagedFolder();

    OutputFile create(const std::filesystem::path& name);

    /// Into a folder that exists, files move in the order of their creation, in place of `stale`.
    /// If a move fails, those before it are undone.
    void commit(const std::vector<std::filesystem::path>& stale = {});

private:
    void moveIntoExisting(const std::vector<std::filesystem::path>& stale) const;

    std::filesystem::path m_destination;
    std::filesystem::path m_staging;
    std::optional<Descriptor> m_lock; ///< Tells other runs that the staging folder is in use.
    std::vector<std::filesystem::path> m_names;
};

bool isStagingFolder(const std::filesystem::path& path);

/// Throws an output Error if something is at `path` and `force` is not set.
void requireAbsent(const std::filesystem::path& path, bool force);

/// Writes a small file so that it appears whole or not at all.
void writeWholeFile(const std::filesystem::path& path, std::string_view bytes, bool force);

/// The space left on the file system that holds `path`, or would hold it.
std::uint64_t freeBytesAt(const std::filesystem::path& path);

} // namespace quantloupe
