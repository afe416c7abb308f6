#include "core/base/output.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/platform/folders.h"

#include <random>

namespace quantloupe {
namespace {

void throwIfWriteFailed(const std::string& name, std::error_code error)
{
    if (error)
        throw outputError("Cannot write {}: {}.", name, error.message());
}

fs::path folderAbove(const fs::path& path)
{
    return path.has_parent_path() ? path.parent_path() : fs::path(".");
}

} // namespace

OutputFile::OutputFile(const fs::path& path, std::string shownAs, fs::perms access)
    : m_shownAs(std::move(shownAs))
{
    std::error_code error;
    m_file = SystemFile::create(path, access, error);
    throwIfWriteFailed(m_shownAs, error);
}

OutputFile OutputFile::reopen(const fs::path& path)
{
    OutputFile output(path.string());
    std::error_code error;
    output.m_file = SystemFile::openToWrite(path, error);
    throwIfWriteFailed(output.m_shownAs, error);
    return output;
}

void OutputFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    throwIfWriteFailed(m_shownAs, m_file.writeAt(offset, bytes));
}

void OutputFile::write(std::uint64_t offset, std::string_view text) const
{
    write(offset, std::as_bytes(std::span(text)));
}

void OutputFile::finish()
{
    throwIfWriteFailed(m_shownAs, m_file.flushToDisk());
    throwIfWriteFailed(m_shownAs, m_file.close());
}

bool isPartialOutput(const fs::path& path)
{
    return contains(path.filename().string(), partialMark);
}

bool isTaken(const fs::path& path)
{
    std::error_code ignored;
    return isRemote(path) ? entryKindOf(path) != EntryKind::Absent
                          : fs::exists(fs::symlink_status(path, ignored));
}

fs::path nearestExisting(fs::path path)
{
    std::error_code ignored;
    while (!fs::exists(path, ignored) && path != folderAbove(path))
        path = folderAbove(path);
    return path;
}

std::string fileStamp(const fs::path& path)
{
    const std::optional<FileStatus> status = statusWithoutFollowing(path);
    if (!status)
        return {};
    return fmt::format("{} {}.{:09}", status->size, status->modified.seconds, status->modified.nanoseconds);
}

void whileWriting(const fs::path& destination, const std::function<void()>& action)
{
    try {
        action();
    } catch (const fs::filesystem_error& error) {
        throw outputError("Cannot write {}: {}.", destination.string(), error.code().message());
    }
}

void syncFolder(const fs::path& folder)
{
    throwIfWriteFailed(folder.string(), flushFolderToDisk(folder));
}

void writeWholeFile(const fs::path& path, std::string_view bytes)
{
    const fs::path staged = folderAbove(path) / fmt::format("{}-{:08x}", partialMark, std::random_device()());
    OutputFile file(staged, path.string());
    try {
        file.write(0, bytes);
        file.finish();
        whileWriting(path, [&] { fs::rename(staged, path); });
    } catch (const Error&) {
        std::error_code ignored;
        fs::remove(staged, ignored);
        throw;
    }
}

std::uint64_t freeBytesAt(const fs::path& path)
{
    std::uint64_t bytes = 0;
    whileWriting(path, [&] { bytes = fs::space(nearestExisting(path)).available; });
    return bytes;
}

} // namespace quantloupe
