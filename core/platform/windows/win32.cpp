#include "core/platform/windows/win32.h"

#include <algorithm>
#include <array>

namespace quantloupe::win32 {
namespace {

constexpr auto standardErrors = std::to_array<std::pair<DWORD, std::errc>>({
    {ERROR_FILE_NOT_FOUND, std::errc::no_such_file_or_directory},
    {ERROR_PATH_NOT_FOUND, std::errc::no_such_file_or_directory},
    {ERROR_ACCESS_DENIED, std::errc::permission_denied},
    {ERROR_FILE_EXISTS, std::errc::file_exists},
    {ERROR_ALREADY_EXISTS, std::errc::file_exists},
    {ERROR_DIRECTORY, std::errc::not_a_directory},
    {ERROR_DIR_NOT_EMPTY, std::errc::directory_not_empty},
    {ERROR_DISK_FULL, std::errc::no_space_on_device},
    {ERROR_HANDLE_DISK_FULL, std::errc::no_space_on_device},
    {ERROR_TOO_MANY_OPEN_FILES, std::errc::too_many_files_open},
    {ERROR_BROKEN_PIPE, std::errc::broken_pipe},
    {ERROR_PIPE_NOT_CONNECTED, std::errc::broken_pipe},
    {ERROR_NO_DATA, std::errc::broken_pipe},
});

/// Windows' own wording, in the user's language and without its full stop.
class WindowsErrors final : public std::error_category {
public:
    const char* name() const noexcept override { return "Windows"; }

    std::string message(int code) const override
    {
        std::array<wchar_t, 1024> buffer{};
        const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                                FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                            nullptr, code, 0, buffer.data(), buffer.size(), nullptr);
        std::string text = toUtf8({buffer.data(), length});
        text.erase(text.find_last_not_of(". \r\n") + 1);
        return text.empty() ? "Windows error " + std::to_string(code) : text;
    }
};

} // namespace

std::wstring toUtf16(std::string_view text)
{
    std::wstring wide(text.size(), 0);
    wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
                                    static_cast<int>(wide.size())));
    return wide;
}

std::string toUtf8(std::wstring_view text)
{
    std::string narrow(3 * text.size(), 0);
    narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), narrow.data(),
                                      static_cast<int>(narrow.size()), nullptr, nullptr));
    return narrow;
}

std::wstring longPathOf(const fs::path& name)
{
    const std::wstring wide = toUtf16(name.native());
    std::wstring whole = textFrom(
        [&](wchar_t* buffer, DWORD size) { return GetFullPathNameW(wide.c_str(), size, buffer, nullptr); });
    if (whole.empty() || whole.starts_with(LR"(\\.\)") || whole.starts_with(LR"(\\?\)"))
        return whole; // A device, such as NUL.
    std::replace(whole.begin() + 2, whole.end(), L':', L'|');
    return whole.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + whole.substr(1) : LR"(\\?\)" + whole;
}

std::error_code errorOf(DWORD code)
{
    static const WindowsErrors category;
    const auto* const standard = std::ranges::find(standardErrors, code, &std::pair<DWORD, std::errc>::first);
    return standard != standardErrors.end() ? std::make_error_code(standard->second)
                                            : std::error_code(static_cast<int>(code), category);
}

std::error_code lastError()
{
    return errorOf(GetLastError());
}

std::error_code errorUnless(BOOL succeeded)
{
    return succeeded != FALSE ? std::error_code() : lastError();
}

Handle openHandle(const fs::path& name, DWORD access, DWORD disposition, DWORD flags, std::error_code& error)
{
    const std::wstring wide = longPathOf(name);
    HANDLE handle = CreateFileW(wide.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                nullptr, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    error = errorUnless(static_cast<BOOL>(handle != INVALID_HANDLE_VALUE));
    return Handle(error ? nullptr : handle);
}

Ticks ticksOf(FILETIME time)
{
    return Ticks((std::int64_t{time.dwHighDateTime} << 32) | time.dwLowDateTime);
}

fs::path programPath()
{
    return toUtf8(
        textFrom([](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(nullptr, buffer, size); }));
}

} // namespace quantloupe::win32
