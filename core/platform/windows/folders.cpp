#include "core/platform/folders.h"

#include "core/platform/windows/win32.h"

#include <quantloupe/error.h>

#include <fmt/core.h>

#include <aclapi.h>

#include <optional>
#include <random>

namespace quantloupe {

std::vector<fs::path> listFolder(const fs::path& folder, std::error_code& error)
{
    std::wstring pattern = win32::longPathOf(folder);
    if (pattern.empty()) {
        error = std::make_error_code(std::errc::no_such_file_or_directory);
        return {};
    }
    pattern += pattern.ends_with(L'\\') ? L"*" : L"\\*";
    WIN32_FIND_DATAW entry{};
    HANDLE search =
        FindFirstFileExW(pattern.c_str(), FindExInfoBasic, &entry, FindExSearchNameMatch, nullptr, 0);
    error = win32::errorUnless(static_cast<BOOL>(search != INVALID_HANDLE_VALUE));
    std::vector<fs::path> entries;
    if (error)
        return entries;
    const std::unique_ptr<void, decltype(&FindClose)> closer(search, FindClose);
    for (BOOL isFound = TRUE; isFound != FALSE; isFound = FindNextFileW(search, &entry)) {
        if (const std::string name = win32::toUtf8(entry.cFileName); name != "." && name != "..")
            entries.push_back(folder / name);
    }
    if (GetLastError() != ERROR_NO_MORE_FILES)
        error = win32::lastError();
    return entries;
}

std::error_code checkFolderIsWritable(const fs::path& folder)
{
    // The top of a drive lets users add folders, but no files.
    std::error_code error;
    if (!win32::openHandle(folder, FILE_ADD_FILE, OPEN_EXISTING, 0, error))
        win32::openHandle(folder, FILE_ADD_SUBDIRECTORY, OPEN_EXISTING, 0, error);
    return error == std::errc::permission_denied ? error : std::error_code();
}

std::error_code checkNameIsUsable(const fs::path& file)
{
    std::error_code error;
    win32::openHandle(file, DELETE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, error);
    const bool isHindered =
        error == win32::errorOf(ERROR_INVALID_NAME) || error == win32::errorOf(ERROR_SHARING_VIOLATION);
    return isHindered ? error : std::error_code();
}

void keepAsPrivateAs(const fs::path& file, const fs::path& earlier)
{
    PACL rules = nullptr;
    PSECURITY_DESCRIPTOR description = nullptr;
    if (GetNamedSecurityInfoW(win32::longPathOf(earlier).c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                              nullptr, nullptr, &rules, nullptr, &description) != ERROR_SUCCESS)
        return;
    const std::unique_ptr<void, decltype(&LocalFree)> owner(description, LocalFree);
    SECURITY_DESCRIPTOR_CONTROL control = 0;
    DWORD revision = 0;
    GetSecurityDescriptorControl(description, &control, &revision);
    // A file is made private by ending what it inherits. Any other has what the new one gets from the folder.
    if (rules != nullptr && (control & SE_DACL_PROTECTED) != 0) {
        SetNamedSecurityInfoW(win32::longPathOf(file).data(), SE_FILE_OBJECT,
                              DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION, nullptr,
                              nullptr, rules, nullptr);
    }
}

std::error_code flushFolderToDisk(const fs::path& folder)
{
    std::error_code unsupported;
    if (const win32::Handle handle = win32::openHandle(folder, GENERIC_WRITE, OPEN_EXISTING, 0, unsupported))
        FlushFileBuffers(handle.get());
    return {};
}

void removeFolderIfEmpty(const fs::path& folder)
{
    if (std::error_code ignored; !fs::is_symlink(folder, ignored))
        RemoveDirectoryW(win32::longPathOf(folder).c_str());
}

bool shareFileSystem(const fs::path& a, const fs::path& b)
{
    const auto volumeOf = [](const fs::path& name) -> std::optional<DWORD> {
        std::error_code absent;
        const win32::Handle file = win32::openHandle(name, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0, absent);
        BY_HANDLE_FILE_INFORMATION found{};
        if (!file || GetFileInformationByHandle(file.get(), &found) == FALSE)
            return std::nullopt;
        return found.dwVolumeSerialNumber;
    };
    const std::optional<DWORD> volume = volumeOf(a);
    return volume && volume == volumeOf(b);
}

fs::path createPrivateTemporaryFolder()
{
    // Windows gives each user a temporary folder of their own.
    std::error_code error;
    const fs::path parent = fs::temp_directory_path(error);
    while (!error) {
        fs::path folder = parent / fmt::format("quantloupe-{:08x}", std::random_device()());
        if (fs::create_directory(folder, error))
            return folder;
    }
    throw Error(Error::Kind::Output,
                "Cannot make a temporary folder: " + error.message() + ". TMPDIR says where those go.");
}

} // namespace quantloupe
