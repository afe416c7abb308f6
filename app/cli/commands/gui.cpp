#include "app/cli/command.h"
#include "app/cli/desktop.h"

namespace quantloupe::cli {
namespace {

std::vector<Finding> runGui(const Arguments& arguments, Console& /*out*/)
{
    becomeDesktopProgram(arguments.words);
}

} // namespace

Command guiCommand()
{
    return {.name = "gui", .summary = "Open a checkpoint in the desktop application", .run = runGui};
}

} // namespace quantloupe::cli
