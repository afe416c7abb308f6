#include "core/platform/this_process.h"

#include "core/platform/windows/processes.h"

#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

#include <cstdio>

namespace quantloupe {
namespace {

/// A desktop program starts with no console, so its messages would be lost even where a user typed its name.
void useParentsConsole()
{
    const bool hasOutput = GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) != FILE_TYPE_UNKNOWN;
    const bool hasErrors = GetFileType(GetStdHandle(STD_ERROR_HANDLE)) != FILE_TYPE_UNKNOWN;
    if ((hasOutput && hasErrors) || AttachConsole(ATTACH_PARENT_PROCESS) == FALSE)
        return;
    if (!hasOutput)
        std::ignore = std::freopen("CONOUT$", "r+", stdout);
    if (!hasErrors)
        std::ignore = std::freopen("CONOUT$", "r+", stderr);
}

void WINAPI dropKeptValue(void* value)
{
    delete static_cast<std::shared_ptr<void>*>(value);
}

} // namespace

std::vector<std::string> startProgram(int /*argc*/, char** /*argv*/)
{
    int count = 0;
    wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
    std::vector<std::string> words;
    for (int index = 1; index < count; ++index)
        words.push_back(win32::toUtf8(wide[index]));
    LocalFree(static_cast<void*>(wide));
    if (words.size() == 1 && words.front() == win32::isolatedChildMark)
        win32::serveAsIsolatedChild();
    useParentsConsole();
    return words;
}

void prepareCommandLineProcess()
{
    // Output that goes to a file or a pipe has the same bytes as on other systems.
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
}

void lowerThreadPriority()
{
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

void endForClosedPipe()
{
    // Windows has no signal for it. This is the status of a failed output.
    ExitProcess(3);
}

fs::path programFolder()
{
    return win32::programPath().parent_path();
}

bool desktopNeedsDisplayServer()
{
    return false;
}

std::shared_ptr<void>& keptByThisThread()
{
    static const DWORD slot = FlsAlloc(dropKeptValue);
    if (FlsGetValue(slot) == nullptr)
        FlsSetValue(slot, new std::shared_ptr<void>);
    return *static_cast<std::shared_ptr<void>*>(FlsGetValue(slot));
}

} // namespace quantloupe
