// The functions of file_operations.h that change files, and those that throw.

#include "core/platform/folders.h"
#include "core/platform/windows/win32.h"

#include <cstring>

namespace quantloupe::fs {
namespace {

using namespace win32;

/// Repeats a change for about a second while another program may be what hinders it.
template <typename Change>
std::error_code withPatience(const Change& change)
{
    constexpr DWORD longestWait = 512;
    std::error_code error = change();
    for (DWORD wait = 1; wait <= longestWait; wait *= 2) {
        if (error != std::errc::permission_denied && error != errorOf(ERROR_SHARING_VIOLATION))
            break;
        Sleep(wait);
        error = change();
    }
    return error;
}

/// Unlike MoveFileEx, this replaces a file that is open or read-only. NTFS can do it, and few others can.
bool renameAsPosixDoes(const path& from, const std::wstring& to)
{
    constexpr auto fileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
    constexpr DWORD replaceIfExists = 0x1;
    constexpr DWORD posixSemantics = 0x2;
    constexpr DWORD ignoreReadOnly = 0x40;
    constexpr DWORD flags = replaceIfExists | posixSemantics | ignoreReadOnly;

    std::error_code error;
    const Handle file = openHandle(from, DELETE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, error);
    FILE_RENAME_INFO header{};
    std::memcpy(&header, &flags, sizeof flags); // They share their place with ReplaceIfExists.
    header.FileNameLength = static_cast<DWORD>(to.size() * sizeof(wchar_t));
    std::vector<std::byte> request(sizeof header + header.FileNameLength);
    std::memcpy(request.data(), &header, sizeof header);
    std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], to.data(), header.FileNameLength);
    return file && SetFileInformationByHandle(file.get(), fileRenameInfoEx, request.data(),
                                              static_cast<DWORD>(request.size())) != FALSE;
}

/// Makes a change that a read-only file would refuse. If it fails, the file is read-only again.
template <typename Change>
std::error_code despiteReadOnly(const std::wstring& name, const Change& change)
{
    const DWORD attributes = GetFileAttributesW(name.c_str());
    const bool isReadOnly =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0;
    if (isReadOnly)
        SetFileAttributesW(name.c_str(), (attributes & ~FILE_ATTRIBUTE_READONLY) | FILE_ATTRIBUTE_NORMAL);
    const std::error_code error = errorUnless(change());
    if (error && isReadOnly)
        SetFileAttributesW(name.c_str(), attributes);
    return error;
}

template <typename Call>
auto orThrow(const char* what, const Call& call)
{
    std::error_code error;
    auto result = call(error);
    if (error)
        throw filesystem_error(what, error);
    return result;
}

} // namespace

void last_write_time(const path& file, file_time_type time, std::error_code& error)
{
    const Handle handle = openHandle(file, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, 0, error);
    const Ticks ticks =
        std::chrono::floor<Ticks>(std::chrono::file_clock::to_sys(time).time_since_epoch()) + timeBefore1970;
    const FILETIME written{static_cast<DWORD>(ticks.count()), static_cast<DWORD>(ticks.count() >> 32)};
    if (!error)
        error = errorUnless(SetFileTime(handle.get(), nullptr, nullptr, &written));
}

bool create_directory(const path& folder, std::error_code& error)
{
    const std::wstring wide = longPathOf(folder);
    error = errorUnless(CreateDirectoryW(wide.c_str(), nullptr));
    const bool isNew = !error;
    if (std::error_code absent; error && is_directory(folder, absent))
        error.clear();
    return isNew;
}

bool create_directories(const path& folder, std::error_code& error)
{
    if (is_directory(folder, error))
        return false;
    error.clear();
    if (folder.has_relative_path() && folder.has_parent_path())
        create_directories(folder.parent_path(), error);
    return !error && create_directory(folder, error);
}

void rename(const path& from, const path& to, std::error_code& error)
{
    const std::wstring source = longPathOf(from);
    const std::wstring target = longPathOf(to);
    error = withPatience([&] {
        if (renameAsPosixDoes(from, target))
            return std::error_code();
        return despiteReadOnly(
            target, [&] { return MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING); });
    });
}

bool remove(const path& name, std::error_code& error)
{
    const std::wstring wide = longPathOf(name);
    const DWORD attributes = GetFileAttributesW(wide.c_str());
    // A link to a folder is removed as a folder is, and the folder stays.
    const bool isFolder =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    error = withPatience([&] {
        return despiteReadOnly(wide,
                               [&] { return (isFolder ? RemoveDirectoryW : DeleteFileW)(wide.c_str()); });
    });
    const bool isRemoved = !error;
    if (error == std::errc::no_such_file_or_directory)
        error.clear();
    return isRemoved;
}

void remove_all(const path& name, std::error_code& error)
{
    const bool isFolder = fs::is_directory(symlink_status(name, error));
    for (const path& entry : isFolder ? listFolder(name, error) : std::vector<path>()) {
        remove_all(entry, error);
        if (error)
            return;
    }
    remove(name, error);
}

bool exists(const path& name)
{
    return orThrow("exists", [&](std::error_code& error) { return exists(name, error); });
}

bool is_symlink(const path& name)
{
    return orThrow("is_symlink", [&](std::error_code& error) { return is_symlink(name, error); });
}

space_info space(const path& folder)
{
    return orThrow("space", [&](std::error_code& error) { return space(folder, error); });
}

path absolute(const path& name)
{
    return orThrow("absolute", [&](std::error_code& error) { return absolute(name, error); });
}

path weakly_canonical(const path& name)
{
    return orThrow("weakly_canonical", [&](std::error_code& error) { return weakly_canonical(name, error); });
}

bool create_directory(const path& folder)
{
    return orThrow("create_directory",
                   [&](std::error_code& error) { return create_directory(folder, error); });
}

bool create_directories(const path& folder)
{
    return orThrow("create_directories",
                   [&](std::error_code& error) { return create_directories(folder, error); });
}

void rename(const path& from, const path& to)
{
    orThrow("rename", [&](std::error_code& error) {
        rename(from, to, error);
        return true;
    });
}

bool remove(const path& name)
{
    return orThrow("remove", [&](std::error_code& error) { return remove(name, error); });
}

void remove_all(const path& name)
{
    orThrow("remove_all", [&](std::error_code& error) {
        remove_all(name, error);
        return true;
    });
}

} // namespace quantloupe::fs
