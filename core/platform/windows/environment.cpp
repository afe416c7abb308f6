#include "core/platform/environment.h"

#include "core/platform/windows/win32.h"

namespace quantloupe {

std::optional<std::string> environmentVariable(const char* name)
{
    const std::wstring wide = win32::toUtf16(name);
    if (GetEnvironmentVariableW(wide.c_str(), nullptr, 0) == 0)
        return std::nullopt;
    return win32::toUtf8(win32::textFrom(
        [&](wchar_t* buffer, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), buffer, size); }));
}

std::optional<std::string> homeFolder()
{
    // As Python does, so that the Hugging Face cache is found where huggingface_hub put it.
    return environmentVariable("USERPROFILE");
}

} // namespace quantloupe
