#include "core/platform/terminal.h"

#include "core/platform/windows/win32.h"

#include <io.h>

namespace quantloupe {
namespace {

HANDLE handleOfStream(std::FILE* stream)
{
    return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))); // NOLINT(performance-no-int-to-ptr)
}

std::error_code lastStreamError()
{
    const std::error_code cause = win32::errorOf(_doserrno);
    return cause ? cause : std::make_error_code(std::errc::io_error);
}

} // namespace

bool isTerminal(std::FILE* stream)
{
    // A console that cannot obey escape sequences gets plain text.
    DWORD mode = 0;
    HANDLE console = handleOfStream(stream);
    return GetConsoleMode(console, &mode) != FALSE &&
           SetConsoleMode(console, mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING) !=
               FALSE;
}

std::optional<int> terminalColumns(std::FILE* stream)
{
    CONSOLE_SCREEN_BUFFER_INFO screen{};
    if (GetConsoleScreenBufferInfo(handleOfStream(stream), &screen) == FALSE)
        return std::nullopt;
    return screen.srWindow.Right - screen.srWindow.Left + 1;
}

std::error_code writeToStream(std::FILE* stream, std::string_view text)
{
    HANDLE console = handleOfStream(stream);
    if (DWORD mode = 0; GetConsoleMode(console, &mode) == FALSE) {
        if (std::fwrite(text.data(), 1, text.size(), stream) != text.size())
            return lastStreamError();
        // Windows' C library buffers standard error too, so a log would show no progress until the end.
        return stream == stderr ? flushStream(stream) : std::error_code();
    }
    // As UTF-16, which a console shows whatever its code page is.
    const std::wstring wide = win32::toUtf16(text);
    DWORD written = 0;
    return win32::errorUnless(
        WriteConsoleW(console, wide.data(), static_cast<DWORD>(wide.size()), &written, nullptr));
}

std::error_code flushStream(std::FILE* stream)
{
    return std::fflush(stream) == 0 ? std::error_code() : lastStreamError();
}

ShellKind usersShell()
{
    return ShellKind::Windows;
}

} // namespace quantloupe
