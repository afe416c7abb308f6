#include "core/platform/other_programs.h"

#include "core/platform/environment.h"
#include "core/platform/posix/last_error.h"
#include "core/platform/this_process.h"

#include <quantloupe/error.h>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

namespace quantloupe {
namespace {

/// The list that exec takes: pointers into `words`, and then a null pointer.
std::vector<char*> execListOf(std::vector<std::string>& words)
{
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

/// The tarball's launcher (installer/bundle.sh) adds paths to its own libraries and locale. They are removed
/// here, because other programs are built for the machine's libraries.
std::vector<std::string> environmentWithoutBundle()
{
    const fs::path bundle = programFolder().parent_path();
    std::error_code ignored;
    const bool isBundled = exists(bundle / "glibc/ld.so", ignored);
    const std::string libraries = "LD_LIBRARY_PATH=" + (bundle / "lib").string();
    const std::string locales = "LOCPATH=" + (bundle / "glibc").string();
    std::vector<std::string> variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string variable = *entry;
        if (isBundled && variable.starts_with(libraries + ':'))
            variables.push_back("LD_LIBRARY_PATH=" + variable.substr(libraries.size() + 1));
        else if (!isBundled || (variable != libraries && variable != locales))
            variables.push_back(variable);
    }
    return variables;
}

Error startFailure(Error::Kind kind, const fs::path& program, std::error_code cause)
{
    return {kind, "Cannot start " + program.string() + ": " + cause.message() + "."};
}

} // namespace

std::string programFileName(std::string_view name)
{
    return std::string(name);
}

std::optional<fs::path> findProgramOnPath(std::string_view name)
{
    std::istringstream folders(environmentVariable("PATH").value_or(""));
    for (std::string folder; std::getline(folders, folder, ':');) {
        fs::path program = fs::path(folder) / name;
        std::error_code ignored;
        if (program.is_absolute() && is_regular_file(program, ignored) && access(program.c_str(), X_OK) == 0)
            return program;
    }
    return std::nullopt;
}

bool runProgramToEnd(const fs::path& program, std::vector<std::string> arguments)
{
    arguments.insert(arguments.begin(), program);
    std::vector<std::string> variables = environmentWithoutBundle();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    const int cause = posix_spawn(&child, program.c_str(), &actions, nullptr, execListOf(arguments).data(),
                                  execListOf(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0)
        throw startFailure(Error::Kind::Output, program, {cause, std::generic_category()});
    int status = 0;
    retryAfterSignals([&] { return waitpid(child, &status, 0); });
    return status == 0;
}

void becomeProgram(const fs::path& program, std::vector<std::string> arguments)
{
    arguments.insert(arguments.begin(), program);
    std::vector<std::string> variables = environmentWithoutBundle();
    execve(program.c_str(), execListOf(arguments).data(), execListOf(variables).data());
    throw startFailure(Error::Kind::Input, program, lastSystemError());
}

} // namespace quantloupe
