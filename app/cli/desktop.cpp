#include "app/cli/desktop.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/shell_word.h"
#include "core/report/saved_report.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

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

/// Whether it succeeded. What it prints goes to stderr, since stdout may be a JSON document.
bool runToEnd(std::vector<std::string> words)
{
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    const int cause = posix_spawn(&child, argv.front(), &actions, nullptr, argv.data(), environ);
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
    std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
    if (!isTaken(program.replace_filename("quantloupe-gui"))) {
        throw inputError("{} the desktop application, but {} is missing; install its package, or build with "
                         "-DQUANTLOUPE_GUI=ON.",
                         need, program.string());
    }
    return program;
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
