#include "app/cli/desktop.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/shell_word.h"
#include "core/base/temporary_files.h"
#include "core/platform/other_programs.h"
#include "core/platform/this_process.h"
#include "core/report/saved_report.h"

#include <optional>

namespace quantloupe::cli {

fs::path findDesktopProgram(std::string_view need)
{
    const std::string name = programFileName("quantloupe-gui");
    if (fs::path neighbour = programFolder() / name; isTaken(neighbour))
        return neighbour;
    if (const std::optional<fs::path> program = findProgramOnPath(name))
        return *program;
    throw inputError(
        "{} the desktop application, but {} is missing: it is neither beside this program nor on "
        "the PATH. Install its package, or build with -DQUANTLOUPE_GUI=ON.",
        need, name);
}

void becomeDesktopProgram(std::vector<std::string> words)
{
    becomeProgram(findDesktopProgram("The window is opened by"), std::move(words));
}

void drawPdfOnDesktop(const fs::path& program, const Report& report, const fs::path& path)
{
    const TemporaryFolder folder;
    const fs::path saved = folder.path() / "report.h5";
    writeSavedReport(report, saved);
    if (!runProgramToEnd(program, {pathOperand(saved), "--report", path}))
        throw outputError("Cannot write {}: {} did not draw it.", path.string(), program.string());
}

} // namespace quantloupe::cli
