#include "core/platform/shared_library.h"

#include "core/platform/windows/win32.h"

namespace quantloupe {

void* loadSharedLibrary(std::string_view name, int /*majorVersion*/, std::string& error)
{
    const std::string file = "lib" + std::string(name) + ".dll";
    // Not from the working folder, which may be a model that someone else made.
    HMODULE library = LoadLibraryExW(win32::toUtf16(file).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (library == nullptr)
        error = win32::lastError().message() + " (" + file + " belongs beside this program)";
    return library;
}

void* findLibraryFunction(void* library, const char* name)
{
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

} // namespace quantloupe
