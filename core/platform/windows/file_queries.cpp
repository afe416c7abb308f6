// The functions of file_operations.h that change nothing.

#include "core/platform/environment.h"
#include "core/platform/windows/win32.h"

#include <winioctl.h>

#include <array>
#include <cstring>

namespace quantloupe::fs {
namespace {

using namespace win32;

Handle openToAsk(const path& name, std::error_code& error, DWORD flags = 0)
{
    return openHandle(name, FILE_READ_ATTRIBUTES, OPEN_EXISTING, flags, error);
}

BY_HANDLE_FILE_INFORMATION informationOn(const Handle& file, std::error_code& error)
{
    BY_HANDLE_FILE_INFORMATION information{};
    if (file)
        error = errorUnless(GetFileInformationByHandle(file.get(), &information));
    return information;
}

/// Other reparse points, such as OneDrive's files, are no links.
bool isLink(const Handle& file)
{
    FILE_ATTRIBUTE_TAG_INFO found{};
    return GetFileInformationByHandleEx(file.get(), FileAttributeTagInfo, &found, sizeof found) != FALSE &&
           (found.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
           IsReparseTagNameSurrogate(found.ReparseTag);
}

file_status statusOf(const path& name, DWORD flags, std::error_code& error)
{
    const Handle file = openToAsk(name, error, flags);
    if (error == errorOf(ERROR_INVALID_NAME) || error == std::errc::not_a_directory)
        error = std::make_error_code(std::errc::no_such_file_or_directory);
    if (error)
        return file_status(error == std::errc::no_such_file_or_directory ? file_type::not_found
                                                                         : file_type::none);
    if (GetFileType(file.get()) != FILE_TYPE_DISK)
        return file_status(file_type::character, perms::all);
    if (flags != 0 && isLink(file))
        return file_status(file_type::symlink, perms::all);
    const DWORD attributes = informationOn(file, error).dwFileAttributes;
    if ((attributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
        return file_status(file_type::directory, perms::all);
    constexpr perms writing = perms::owner_write | perms::group_write | perms::others_write;
    return file_status(file_type::regular,
                       (attributes & FILE_ATTRIBUTE_READONLY) != 0 ? perms::all & ~writing : perms::all);
}

/// The start of REPARSE_DATA_BUFFER, which only the headers for drivers declare.
struct ReparseHeader {
    DWORD tag;
    WORD dataBytes;
    WORD reserved;
    WORD targetOffset;
    WORD targetBytes;
    WORD shownOffset;
    WORD shownBytes;
};

} // namespace

file_status status(const path& name, std::error_code& error)
{
    return statusOf(name, 0, error);
}

file_status symlink_status(const path& name, std::error_code& error)
{
    return statusOf(name, FILE_FLAG_OPEN_REPARSE_POINT, error);
}

bool exists(const path& name, std::error_code& error)
{
    const file_status found = status(name, error);
    if (found.type() == file_type::not_found)
        error.clear();
    return fs::exists(found);
}

bool is_directory(const path& name, std::error_code& error)
{
    return fs::is_directory(status(name, error));
}

bool is_regular_file(const path& name, std::error_code& error)
{
    return fs::is_regular_file(status(name, error));
}

bool is_symlink(const path& name, std::error_code& error)
{
    const file_type type = symlink_status(name, error).type();
    if (type == file_type::not_found)
        error.clear();
    return type == file_type::symlink;
}

std::uintmax_t file_size(const path& file, std::error_code& error)
{
    const BY_HANDLE_FILE_INFORMATION found = informationOn(openToAsk(file, error), error);
    if ((found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
        error = std::make_error_code(std::errc::is_a_directory);
    return error ? ~std::uintmax_t{0} : (std::uintmax_t{found.nFileSizeHigh} << 32) | found.nFileSizeLow;
}

bool equivalent(const path& a, const path& b, std::error_code& error)
{
    // Both stay open, as some file systems number a file only while it is.
    const Handle first = openToAsk(a, error);
    const Handle second = error ? nullptr : openToAsk(b, error);
    if (error)
        return false;
    const auto identityOf = [&](const Handle& file) {
        const BY_HANDLE_FILE_INFORMATION found = informationOn(file, error);
        return std::array{found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow};
    };
    const auto identity = identityOf(first);
    // Some network and cloud drives give every file the number 0.
    if (identity[1] == 0 && identity[2] == 0)
        return canonical(a, error) == canonical(b, error) && !error;
    return identity == identityOf(second) && !error;
}

file_time_type last_write_time(const path& file, std::error_code& error)
{
    const Ticks ticks = ticksOf(informationOn(openToAsk(file, error), error).ftLastWriteTime);
    if (error)
        return file_time_type::min();
    return std::chrono::file_clock::from_sys(std::chrono::sys_time<Ticks>(ticks - timeBefore1970));
}

space_info space(const path& folder, std::error_code& error)
{
    std::wstring wide = longPathOf(is_directory(folder, error) ? folder : absolute(folder).parent_path());
    if (!wide.ends_with(L'\\'))
        wide += L'\\';
    ULARGE_INTEGER available{};
    ULARGE_INTEGER capacity{};
    ULARGE_INTEGER unused{};
    error = errorUnless(GetDiskFreeSpaceExW(wide.c_str(), &available, &capacity, &unused));
    return {capacity.QuadPart, unused.QuadPart, available.QuadPart};
}

path absolute(const path& name, std::error_code& error)
{
    error.clear();
    if (name.is_absolute())
        return name;
    const std::wstring wide = toUtf16(name.native());
    const std::wstring whole = textFrom(
        [&](wchar_t* buffer, DWORD size) { return GetFullPathNameW(wide.c_str(), size, buffer, nullptr); });
    if (whole.empty())
        error = std::make_error_code(std::errc::invalid_argument);
    return toUtf8(whole);
}

path canonical(const path& name, std::error_code& error)
{
    const Handle file = openToAsk(name, error);
    if (error)
        return {};
    const std::wstring real = textFrom(
        [&](wchar_t* buffer, DWORD size) { return GetFinalPathNameByHandleW(file.get(), buffer, size, 0); });
    // The drivers of some RAM disks and cloud drives cannot answer.
    return real.empty() ? absolute(name, error).lexically_normal() : path(toUtf8(real));
}

path weakly_canonical(const path& name, std::error_code& error)
{
    path whole = absolute(name, error).lexically_normal();
    path existing = whole;
    while (!exists(existing, error) && existing.has_relative_path())
        existing = existing.parent_path();
    const path real = canonical(existing, error);
    if (error) {
        error.clear();
        return whole;
    }
    return existing == whole ? real : real / whole.lexically_relative(existing);
}

path read_symlink(const path& link, std::error_code& error)
{
    const Handle file = openToAsk(link, error, FILE_FLAG_OPEN_REPARSE_POINT);
    std::vector<wchar_t> data(MAXIMUM_REPARSE_DATA_BUFFER_SIZE / sizeof(wchar_t));
    DWORD bytes = 0;
    if (!error)
        error = errorUnless(DeviceIoControl(file.get(), FSCTL_GET_REPARSE_POINT, nullptr, 0, data.data(),
                                            MAXIMUM_REPARSE_DATA_BUFFER_SIZE, &bytes, nullptr));
    ReparseHeader header{};
    std::memcpy(&header, data.data(), sizeof header);
    // A symbolic link has a word of flags before its names, and a junction has none.
    const bool isSymbolic = header.tag == IO_REPARSE_TAG_SYMLINK;
    const std::size_t start = sizeof header + (isSymbolic ? sizeof(DWORD) : 0) + header.targetOffset;
    if (!error &&
        ((!isSymbolic && header.tag != IO_REPARSE_TAG_MOUNT_POINT) || start + header.targetBytes > bytes))
        error = std::make_error_code(std::errc::invalid_argument);
    if (error)
        return {};
    std::string target = toUtf8({&data[start / sizeof(wchar_t)], header.targetBytes / sizeof(wchar_t)});
    if (target.starts_with(R"(\??\)")) // The kernel's spelling of \\?\ at the start.
        target[1] = '\\';
    return target;
}

path temp_directory_path(std::error_code& error)
{
    path folder = environmentVariable("TMPDIR").value_or("");
    if (folder.empty())
        folder = toUtf8(textFrom([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); }));
    if (!is_directory(folder, error) && !error)
        error = std::make_error_code(std::errc::not_a_directory);
    return error ? path() : folder;
}

} // namespace quantloupe::fs
