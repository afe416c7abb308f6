#include "core/base/output.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

Error writeFailure(const std::string& name, const std::string& cause)
{
    return outputError("Cannot write {}: {}.", name, cause);
}

fs::path folderAbove(const fs::path& path)
{
    return path.has_parent_path() ? path.parent_path() : fs::path(".");
}

} // namespace

OutputFile::OutputFile(int descriptor, std::string shownAs)
    : m_file(descriptor), m_shownAs(std::move(shownAs))
{
    if (m_file.get() < 0)
        throw writeFailure(m_shownAs, lastSystemError());
}

OutputFile::OutputFile(const fs::path& path, std::string shownAs, fs::perms access)
    // The owner may always read and write it, and nobody may run it.
    : OutputFile(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      0600U | (static_cast<mode_t>(access) & 0066U)),
                 std::move(shownAs))
{
}

OutputFile OutputFile::reopen(const fs::path& path)
{
    return {open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC), path.string()};
}

void OutputFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    while (!bytes.empty()) {
        const ssize_t count = pwrite(m_file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count < 0 && errno != EINTR)
            throw writeFailure(m_shownAs, lastSystemError());
        if (count > 0) {
            offset += count;
            bytes = bytes.subspan(count);
        }
    }
}

void OutputFile::write(std::uint64_t offset, std::string_view text) const
{
    write(offset, std::as_bytes(std::span(text)));
}

void OutputFile::finish()
{
    // EINVAL: the file system has no such operation.
    if ((fdatasync(m_file.get()) != 0 && errno != EINVAL) || !m_file.close())
        throw writeFailure(m_shownAs, lastSystemError());
}

bool isPartialOutput(const fs::path& path)
{
    return contains(path.filename().string(), partialMark);
}

bool isTaken(const fs::path& path)
{
    std::error_code ignored;
    return fs::exists(fs::symlink_status(path, ignored));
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
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0)
        return {};
    return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void whileWriting(const fs::path& destination, const std::function<void()>& action)
{
    try {
        action();
    } catch (const fs::filesystem_error& error) {
        throw writeFailure(destination.string(), error.code().message());
    }
}

void syncFolder(const fs::path& folder)
{
    const Descriptor entries(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (entries.get() >= 0 && fsync(entries.get()) != 0 && errno == EIO)
        throw writeFailure(folder.string(), lastSystemError());
}

void keepAsPrivateAs(const fs::path& file, const fs::path& earlier)
{
    std::error_code ignored; // Some file systems have no modes.
    if (const fs::file_status status = fs::status(earlier, ignored); fs::exists(status)) {
        fs::permissions(file, ~status.permissions() & (fs::perms::group_all | fs::perms::others_all),
                        fs::perm_options::remove, ignored);
    }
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
