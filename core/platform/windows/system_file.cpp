#include "core/platform/system_file.h"

#include "core/platform/windows/win32.h"

#include <fmt/core.h>

#include <random>

namespace quantloupe {
namespace {

/// Windows' locks keep others from reading, so they lie on a byte that no file has.
constexpr std::uint64_t lockedByte = std::uint64_t{1} << 62;
/// Network drives refuse much larger requests.
constexpr std::size_t mostBytesAtOnce = std::size_t{16} << 20;

HANDLE asHandle(std::intptr_t number)
{
    return reinterpret_cast<HANDLE>(number); // NOLINT(performance-no-int-to-ptr)
}

/// Overlapped, because Windows lets only one thread at a time use any other handle. A link is opened itself
/// where `flags` say so, and refused.
std::intptr_t openOverlapped(const fs::path& path, DWORD access, DWORD disposition, DWORD flags)
{
    if (std::error_code ignored;
        (flags & FILE_FLAG_OPEN_REPARSE_POINT) != 0 && fs::is_symlink(path, ignored)) {
        SetLastError(disposition == CREATE_NEW ? ERROR_FILE_EXISTS : ERROR_CANT_ACCESS_FILE);
        return -1;
    }
    const std::wstring wide = win32::longPathOf(path);
    return reinterpret_cast<std::intptr_t>(
        CreateFileW(wide.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                    disposition, flags | FILE_FLAG_OVERLAPPED, nullptr));
}

/// Starts an operation at `offset`, and waits for it. Returns Windows' error, or 0.
template <typename Start>
DWORD performAt(HANDLE file, std::uint64_t offset, DWORD& bytes, const Start& start)
{
    // One for each thread, which is never closed. Starting an operation resets it.
    thread_local HANDLE ended = CreateEventW(nullptr, TRUE, FALSE, nullptr);
    OVERLAPPED request{};
    request.Offset = static_cast<DWORD>(offset);
    request.OffsetHigh = static_cast<DWORD>(offset >> 32);
    request.hEvent = ended;
    bytes = 0;
    if (ended == nullptr || (start(&request) == FALSE && GetLastError() != ERROR_IO_PENDING))
        return GetLastError();
    return GetOverlappedResult(file, &request, &bytes, TRUE) != FALSE ? 0 : GetLastError();
}

FileStatus fileStatusOf(HANDLE file, std::error_code& error)
{
    error.clear();
    if (GetFileType(file) != FILE_TYPE_DISK)
        return {};
    BY_HANDLE_FILE_INFORMATION found{};
    error = win32::errorUnless(GetFileInformationByHandle(file, &found));
    FILE_STANDARD_INFO standard{};
    GetFileInformationByHandleEx(file, FileStandardInfo, &standard, sizeof standard);
    const win32::Ticks time = win32::ticksOf(found.ftLastWriteTime) - win32::timeBefore1970;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
    return {.isRegular = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
            .isDeleted = found.nNumberOfLinks == 0 || standard.DeletePending != FALSE,
            .size = (std::uint64_t{found.nFileSizeHigh} << 32) | found.nFileSizeLow,
            .bytesOnDisk = static_cast<std::uint64_t>(standard.AllocationSize.QuadPart),
            .identity = (std::uint64_t{found.nFileIndexHigh} << 32) | found.nFileIndexLow,
            .modified = {seconds.count(), std::chrono::nanoseconds(time - seconds).count()}};
}

} // namespace

std::optional<FileStatus> statusWithoutFollowing(const fs::path& path)
{
    std::error_code error;
    const win32::Handle file =
        win32::openHandle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, error);
    const FileStatus status = error ? FileStatus() : fileStatusOf(file.get(), error);
    return error ? std::nullopt : std::optional(status);
}

SystemFile::SystemFile(std::intptr_t handle, std::error_code& error) : m_handle(handle)
{
    error = isOpen() ? std::error_code() : win32::lastError();
}

SystemFile SystemFile::openToRead(const fs::path& path, std::error_code& error)
{
    return {openOverlapped(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS), error};
}

SystemFile SystemFile::openToWrite(const fs::path& path, std::error_code& error)
{
    return {openOverlapped(path, GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT), error};
}

SystemFile SystemFile::openToLock(const fs::path& path, std::error_code& error)
{
    return {openOverlapped(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT),
            error};
}

SystemFile SystemFile::create(const fs::path& path, fs::perms /*access*/, std::error_code& error)
{
    return {openOverlapped(path, GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT), error};
}

SystemFile SystemFile::createTemporary(std::error_code& error)
{
    const fs::path folder = fs::temp_directory_path(error);
    if (error)
        return {};
    std::random_device random;
    return {openOverlapped(folder / fmt::format("quantloupe-{:08x}{:08x}", random(), random()),
                           GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE),
            error};
}

bool SystemFile::canStayOpen() const
{
    return isOpen(); // A process may have millions of handles.
}

FileStatus SystemFile::status(std::error_code& error) const
{
    return fileStatusOf(asHandle(m_handle), error);
}

std::size_t SystemFile::readAt(std::uint64_t offset, std::span<std::byte> out, std::error_code& error) const
{
    error.clear();
    HANDLE file = asHandle(m_handle);
    std::size_t done = 0;
    for (DWORD count = 1; done < out.size() && count > 0; done += count) {
        const auto wanted = static_cast<DWORD>(std::min(out.size() - done, mostBytesAtOnce));
        const DWORD failure = performAt(file, offset + done, count, [&](OVERLAPPED* request) {
            return ReadFile(file, &out[done], wanted, nullptr, request);
        });
        if (failure != 0 && failure != ERROR_HANDLE_EOF) {
            error = win32::errorOf(failure);
            break;
        }
    }
    return done;
}

std::error_code SystemFile::writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    HANDLE file = asHandle(m_handle);
    DWORD count = 0;
    for (std::size_t done = 0; done < bytes.size(); done += count) {
        const auto wanted = static_cast<DWORD>(std::min(bytes.size() - done, mostBytesAtOnce));
        const DWORD failure = performAt(file, offset + done, count, [&](OVERLAPPED* request) {
            return WriteFile(file, &bytes[done], wanted, nullptr, request);
        });
        if (failure != 0 || count == 0)
            return failure != 0 ? win32::errorOf(failure) : std::make_error_code(std::errc::io_error);
    }
    return {};
}

std::error_code SystemFile::flushToDisk() const
{
    const bool isDone = FlushFileBuffers(asHandle(m_handle)) != FALSE ||
                        GetLastError() == ERROR_INVALID_FUNCTION || GetLastError() == ERROR_NOT_SUPPORTED;
    return isDone ? std::error_code() : win32::lastError();
}

std::error_code SystemFile::close()
{
    return isOpen() ? win32::errorUnless(CloseHandle(asHandle(std::exchange(m_handle, noHandle))))
                    : std::error_code();
}

std::error_code SystemFile::tryLock(LockMode mode) const
{
    HANDLE file = asHandle(m_handle);
    const DWORD flags =
        LOCKFILE_FAIL_IMMEDIATELY | (mode == LockMode::Exclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0);
    OVERLAPPED place{};
    place.OffsetHigh = lockedByte >> 32;
    DWORD failure = LockFileEx(file, flags, 0, 1, 0, &place) != FALSE ? 0 : GetLastError();
    // A network drive answers later.
    if (DWORD unused = 0; failure == ERROR_IO_PENDING)
        failure = GetOverlappedResult(file, &place, &unused, TRUE) != FALSE ? 0 : GetLastError();
    if (failure == ERROR_LOCK_VIOLATION)
        return std::make_error_code(std::errc::operation_would_block);
    return failure == 0 ? std::error_code() : win32::errorOf(failure);
}

void SystemFile::unlock() const
{
    UnlockFile(asHandle(m_handle), 0, lockedByte >> 32, 1, 0);
}

} // namespace quantloupe
