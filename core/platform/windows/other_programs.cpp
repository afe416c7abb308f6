#include "core/platform/other_programs.h"

#include "core/platform/environment.h"
#include "core/platform/windows/processes.h"

#include <quantloupe/error.h>

#include <algorithm>
#include <sstream>

namespace quantloupe {
namespace win32 {
namespace {

/// So that CommandLineToArgvW gives it back. Only the backslashes before a quotation mark are escapes.
std::wstring quotedArgument(const std::string& argument)
{
    std::string quoted = "\"";
    std::size_t backslashes = 0;
    for (const char character : argument) {
        if (character == '"')
            quoted.append(backslashes + 1, '\\');
        backslashes = character == '\\' ? backslashes + 1 : 0;
        quoted += character;
    }
    return toUtf16(quoted.append(backslashes, '\\') + '"');
}

Handle inheritableCopyOf(HANDLE handle)
{
    HANDLE copy = nullptr;
    if (handle != nullptr && handle != INVALID_HANDLE_VALUE)
        DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, TRUE,
                        DUPLICATE_SAME_ACCESS);
    return Handle(copy);
}

Handle jobWithLimit(std::uint64_t memoryBytes)
{
    Handle job(CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    // What the child starts, such as a browser, outlives it.
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                              JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK |
                                              (memoryBytes > 0 ? JOB_OBJECT_LIMIT_PROCESS_MEMORY : 0);
    limits.ProcessMemoryLimit = memoryBytes;
    SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

} // namespace

DWORD ChildProcess::exitStatus() const
{
    DWORD status = 1;
    WaitForSingleObject(process.get(), INFINITE);
    GetExitCodeProcess(process.get(), &status);
    return status;
}

ChildProcess startProcess(const fs::path& program, std::span<const std::string> arguments,
                          const StandardHandles& handles, std::uint64_t memoryBytes, std::error_code& error)
{
    std::wstring file = toUtf16(program.native());
    std::ranges::replace(file, L'/', L'\\');
    std::wstring line = L'"' + file + L'"';
    for (const std::string& argument : arguments)
        line += L' ' + quotedArgument(argument);

    const std::array copies{inheritableCopyOf(handles[0]), inheritableCopyOf(handles[1]),
                            inheritableCopyOf(handles[2])};
    std::vector<HANDLE> inherited;
    for (const Handle& copy : copies) {
        if (copy)
            inherited.push_back(copy.get());
    }
    SIZE_T listBytes = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &listBytes);
    std::vector<std::byte> list(listBytes);
    STARTUPINFOEXW start{.StartupInfo = {.cb = sizeof start,
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = copies[0].get(),
                                         .hStdOutput = copies[1].get(),
                                         .hStdError = copies[2].get()},
                         .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(list.data())};
    InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &listBytes);
    if (!inherited.empty())
        UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  static_cast<void*>(inherited.data()), std::span(inherited).size_bytes(),
                                  nullptr, nullptr);
    PROCESS_INFORMATION started{};
    error = errorUnless(CreateProcessW(
        file.c_str(), line.data(), nullptr, nullptr, inherited.empty() ? FALSE : TRUE,
        EXTENDED_STARTUPINFO_PRESENT | CREATE_SUSPENDED | (memoryBytes > 0 ? DETACHED_PROCESS : 0), nullptr,
        nullptr, &start.StartupInfo, &started));
    DeleteProcThreadAttributeList(start.lpAttributeList);
    if (error)
        return {};
    ChildProcess child{jobWithLimit(memoryBytes), Handle(started.hProcess)};
    AssignProcessToJobObject(child.job.get(), started.hProcess);
    ResumeThread(Handle(started.hThread).get());
    return child;
}

} // namespace win32

namespace {

DWORD runWithOutput(Error::Kind kind, const fs::path& program, std::span<const std::string> arguments,
                    DWORD output)
{
    std::error_code error;
    const win32::ChildProcess child = win32::startProcess(
        program, arguments,
        {GetStdHandle(STD_INPUT_HANDLE), GetStdHandle(output), GetStdHandle(STD_ERROR_HANDLE)}, 0, error);
    if (error)
        throw Error(kind, "Cannot start " + program.string() + ": " + error.message() + ".");
    return child.exitStatus();
}

} // namespace

std::string programFileName(std::string_view name)
{
    return std::string(name) + ".exe";
}

std::optional<fs::path> findProgramOnPath(std::string_view name)
{
    std::istringstream folders(environmentVariable("PATH").value_or(""));
    for (std::string folder; std::getline(folders, folder, ';');) {
        std::erase(folder, '"');
        fs::path program = fs::path(folder) / name;
        if (std::error_code ignored; program.is_absolute() && fs::is_regular_file(program, ignored))
            return program;
    }
    return std::nullopt;
}

bool runProgramToEnd(const fs::path& program, std::vector<std::string> arguments)
{
    return runWithOutput(Error::Kind::Output, program, arguments, STD_ERROR_HANDLE) == 0;
}

void becomeProgram(const fs::path& program, std::vector<std::string> arguments)
{
    // Windows cannot replace a process, so this one waits and passes on the exit status.
    ExitProcess(runWithOutput(Error::Kind::Input, program, arguments, STD_OUTPUT_HANDLE));
}

} // namespace quantloupe
