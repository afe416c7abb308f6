#pragma once

// Open files. A failure is an error code here, and the caller words the message.

#include "core/platform/file_system.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <system_error>
#include <tuple>
#include <utility>

namespace quantloupe {

/// A time since 1970, as finely as the file system records it.
struct FileTime {
    std::int64_t seconds = 0;
    std::int64_t nanoseconds = 0;

    friend bool operator==(const FileTime&, const FileTime&) = default;
};

struct FileStatus {
    bool isRegular = false;
    bool isDeleted = false; ///< The file is still open, but it no longer has a name.
    std::uint64_t size = 0;
    std::uint64_t bytesOnDisk = 0; ///< Less than `size` if the file has holes.
    std::uint64_t identity = 0;    ///< Tells the file from the others on its file system.
    FileTime modified;
};

/// The status of a file, or of a link itself. Nothing if the path does not exist.
std::optional<FileStatus> statusWithoutFollowing(const fs::path& path);

enum class LockMode : std::uint8_t { Shared, Exclusive };

/// Owns an open file. Any number of threads may read and write it at once. Programs that this process
/// starts do not inherit it.
class SystemFile {
public:
    /// Returns at once even for a named pipe that has no writer.
    static SystemFile openToRead(const fs::path& path, std::error_code& error);
    /// Opens a file that exists. A link is refused.
    static SystemFile openToWrite(const fs::path& path, std::error_code& error);
    /// Opens a file for tryLock(), and creates it if it is absent. A link is refused.
    static SystemFile openToLock(const fs::path& path, std::error_code& error);
    /// Creates a file for writing, and fails if the name is taken. The owner may always read and write the
    /// file, and nobody may run it. Other users get `access`, narrowed by the umask.
    static SystemFile create(const fs::path& path, fs::perms access, std::error_code& error);
    /// Creates a file in the temporary folder. It vanishes when it is closed, or when the process is killed.
    static SystemFile createTemporary(std::error_code& error);

    SystemFile() = default;
    SystemFile(SystemFile&& other) noexcept : m_handle(std::exchange(other.m_handle, noHandle)) {}
    SystemFile& operator=(SystemFile&& other) noexcept
    {
        std::swap(m_handle, other.m_handle);
        return *this;
    }
    ~SystemFile() { std::ignore = close(); }

    bool isOpen() const { return m_handle != noHandle; }
    /// Whether half of the files that the process may open remain for other uses, if this one stays open.
    bool canStayOpen() const;
    FileStatus status(std::error_code& error) const;

    /// Returns how many bytes were read. That is all of `out`, unless the file ends first or the read fails.
    std::size_t readAt(std::uint64_t offset, std::span<std::byte> out, std::error_code& error) const;
    [[nodiscard]] std::error_code writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const;
    /// Waits until the written bytes are on the disk, if the file system can do that.
    [[nodiscard]] std::error_code flushToDisk() const;
    /// A network file system may report a failed write only now.
    std::error_code close();

    /// Returns std::errc::operation_would_block if another holder's lock is in the way. The lock ends when
    /// the file is closed, or when the process is killed.
    [[nodiscard]] std::error_code tryLock(LockMode mode) const;
    void unlock() const;

private:
    static constexpr std::intptr_t noHandle = -1;

    /// Takes over what the system returned, and sets `error` if that is a failure.
    SystemFile(std::intptr_t handle, std::error_code& error);

    std::intptr_t m_handle = noHandle;
};

} // namespace quantloupe
