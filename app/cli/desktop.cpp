#include "app/cli/desktop.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/report/saved_report.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

namespace quantloupe::cli {
namespace {

class TemporaryFolder {
public:
    TemporaryFolder() : m_path(std::filesystem::temp_directory_path() / "quantloupe-XXXXXX")
    {
        if (mkdtemp(m_path.data()) == nullptr)
            throw outputError("Cannot make the folder {}: {}.", m_path, lastSystemError());
    }
    ~TemporaryFolder()
    {
        std::error_code ignored;
        std::filesystem::remove_all(m_path, ignored);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    std::filesystem::path path() const { return m_path; }

private:
    std::string m_path;
};

/// As exec takes them. They point into `words`.
std::vector<char*> pointersTo(std::vector<std::string>& words)
{
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

std::filesystem::path ownFolder()
{
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// Relative entries are passed over: the working folder may be a model that someone else made.
std::optional<std::filesystem::path> findOnPath(std::string_view name)
{
    const char* path = std::getenv("PATH");
    for (const std::string_view folder : split(path != nullptr ? path : "", ':')) {
        std::filesystem::path program = std::filesystem::path(folder) / name;
        std::error_code ignored;
        if (program.is_absolute() && is_regular_file(program, ignored) && access(program.c_str(), X_OK) == 0)
            return program;
    }
    return std::nullopt;
}

/// Ours, without what the tarball's launcher adds (installer/bundle.sh): the desktop application is made
/// for the machine's own libraries.
std::vector<std::string> desktopEnvironment()
{
    const std::filesystem::path bundle = ownFolder().parent_path();
    const bool isBundled = isTaken(bundle / "glibc/ld.so");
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

/// Whether it succeeded. What it prints goes to stderr, since stdout may be a JSON document.
bool runToEnd(std::vector<std::string> words)
{
    std::vector<std::string> variables = desktopEnvironment();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    const int cause = posix_spawn(&child, words.front().c_str(), &actions, nullptr, pointersTo(words).data(),
                                  pointersTo(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0)
        throw outputError("Cannot start {}: {}.", words.front(), std::generic_category().message(cause));
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0;
}

} // namespace

std::filesystem::path findDesktopProgram(std::string_view need)
{
    constexpr std::string_view name = "quantloupe-gui";
    if (std::filesystem::path neighbour = ownFolder() / name; isTaken(neighbour))
        return neighbour;
    if (const std::optional<std::filesystem::path> program = findOnPath(name))
        return *program;
    throw inputError(
        "{} the desktop application, but {} is missing: it is neither beside this program nor on "
        "the PATH. Install its package, or build with -DQUANTLOUPE_GUI=ON.",
        need, name);
}

void becomeDesktopProgram(std::vector<std::string> words)
{
    words.insert(words.begin(), findDesktopProgram("The window is opened by"));
    std::vector<std::string> variables = desktopEnvironment();
    execve(words.front().c_str(), pointersTo(words).data(), pointersTo(variables).data());
    throw inputError("Cannot start {}: {}.", words.front(), lastSystemError());
}

void drawPdfOnDesktop(const std::filesystem::path& program, const Report& report,
                      const std::filesystem::path& path)
{
    const TemporaryFolder folder;
    const std::filesystem::path saved = folder.path() / "report.h5";
    writeSavedReport(report, saved);
    if (!runToEnd({program, pathOperand(saved), "--report", path}))
        throw outputError("Cannot write {}: {} did not draw it.", path.string(), program.string());
}

} // namespace quantloupe::cli
