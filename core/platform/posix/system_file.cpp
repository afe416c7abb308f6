#include "core/platform/system_file.h"

#include "core/platform/posix/last_error.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace quantloupe {
namespace {

FileStatus fileStatusOf(const struct stat& status)
{
    return {.isRegular = S_ISREG(status.st_mode),
            .isDeleted = status.st_nlink == 0,
            .size = static_cast<std::uint64_t>(status.st_size),
            .bytesOnDisk = static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE,
            .identity = status.st_ino,
            .modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
}

} // namespace

std::optional<FileStatus> statusWithoutFollowing(const fs::path& path)
{
    struct stat status{};
    return lstat(path.c_str(), &status) == 0 ? std::optional(fileStatusOf(status)) : std::nullopt;
}

SystemFile::SystemFile(std::intptr_t handle, std::error_code& error) : m_handle(handle)
{
    error = isOpen() ? std::error_code() : lastSystemError();
}

SystemFile SystemFile::openToRead(const fs::path& path, std::error_code& error)
{
    return {open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), error};
}

SystemFile SystemFile::openToWrite(const fs::path& path, std::error_code& error)
{
    return {open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC), error};
}

SystemFile SystemFile::openToLock(const fs::path& path, std::error_code& error)
{
    // NFS locks only files that are open for writing.
    return {open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666), error};
}

SystemFile SystemFile::create(const fs::path& path, fs::perms access, std::error_code& error)
{
    const mode_t mode = 0600U | (static_cast<mode_t>(access) & 0066U);
    return {open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), error};
}

SystemFile SystemFile::createTemporary(std::error_code& error)
{
    std::string path = fs::temp_directory_path(error) / "quantloupe-XXXXXX";
    if (error)
        return {};
    SystemFile file(mkostemp(path.data(), O_CLOEXEC), error);
    if (!error)
        unlink(path.c_str());
    return file;
}

bool SystemFile::canStayOpen() const
{
    // The system hands out the lowest free descriptor, so its number tells how many are in use.
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(m_handle) < limit.rlim_cur / 2;
}

FileStatus SystemFile::status(std::error_code& error) const
{
    struct stat found{};
    error = fstat(static_cast<int>(m_handle), &found) == 0 ? std::error_code() : lastSystemError();
    return fileStatusOf(found);
}

std::size_t SystemFile::readAt(std::uint64_t offset, std::span<std::byte> out, std::error_code& error) const
{
    error.clear();
    std::size_t done = 0;
    while (done < out.size()) {
        const ssize_t count = retryAfterSignals([&] {
            return pread(static_cast<int>(m_handle), &out[done], out.size() - done,
                         static_cast<off_t>(offset + done));
        });
        if (count < 0)
            error = lastSystemError();
        if (count <= 0)
            break;
        done += count;
    }
    return done;
}

std::error_code SystemFile::writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count = retryAfterSignals([&] {
            return pwrite(static_cast<int>(m_handle), &bytes[done], bytes.size() - done,
                          static_cast<off_t>(offset + done));
        });
        if (count <= 0)
            return count < 0 ? lastSystemError() : std::make_error_code(std::errc::io_error);
        done += count;
    }
    return {};
}

std::error_code SystemFile::flushToDisk() const
{
    // EINVAL means that the file system has no such operation.
    const bool failed = fdatasync(static_cast<int>(m_handle)) != 0 && errno != EINVAL;
    return failed ? lastSystemError() : std::error_code();
}

std::error_code SystemFile::close()
{
    const bool failed = isOpen() && ::close(static_cast<int>(std::exchange(m_handle, noHandle))) != 0;
    return failed ? lastSystemError() : std::error_code();
}

std::error_code SystemFile::tryLock(LockMode mode) const
{
    const int operation = (mode == LockMode::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
    return flock(static_cast<int>(m_handle), operation) == 0 ? std::error_code() : lastSystemError();
}

void SystemFile::unlock() const
{
    flock(static_cast<int>(m_handle), LOCK_UN);
}

} // namespace quantloupe
