#pragma once

// What the files of this folder share: text, paths, handles and errors as Windows takes and gives them.

#include "core/platform/file_system.h"

#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <chrono>
#include <memory>
#include <system_error>

namespace quantloupe::win32 {

std::wstring toUtf16(std::string_view text);
std::string toUtf8(std::wstring_view text);

/// Absolute and with the \\?\ that lifts the limit of 260 characters. A name that Windows would take for a
/// stream within a file, as it has a colon, becomes one that it refuses.
std::wstring longPathOf(const fs::path& name);

/// With the standard's wording where it has the same error.
std::error_code errorOf(DWORD code);
std::error_code lastError();
/// Nothing if the call that returned `succeeded` did.
std::error_code errorUnless(BOOL succeeded);

/// Calls fill(buffer, size) as Windows' functions of that form need: again with the size that they return,
/// if the text did not fit. Empty if the call fails.
template <typename Fill>
std::wstring textFrom(const Fill& fill)
{
    std::wstring text(MAX_PATH, 0);
    DWORD length = 0;
    while ((length = fill(text.data(), static_cast<DWORD>(text.size()))) >= text.size())
        text.resize(std::max<std::size_t>(length, 2 * text.size()));
    text.resize(length);
    return text;
}

struct HandleCloser {
    void operator()(HANDLE handle) const { CloseHandle(handle); }
};
/// Null where there is none, and never INVALID_HANDLE_VALUE.
using Handle = std::unique_ptr<void, HandleCloser>;

/// Others may read, write, rename and delete the file meanwhile, as on other systems. Opens folders too.
Handle openHandle(const fs::path& name, DWORD access, DWORD disposition, DWORD flags, std::error_code& error);

using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000'000>>;
Ticks ticksOf(FILETIME time);
/// Windows counts from 1601.
inline constexpr std::chrono::seconds timeBefore1970{11'644'473'600};

/// This program's file.
fs::path programPath();

} // namespace quantloupe::win32
