#include "app/cli/command.h"
#include "app/cli/desktop.h"
#include "core/base/descriptor.h"
#include "core/base/error.h"

#include <unistd.h>

namespace quantloupe::cli {
namespace {

std::vector<Finding> runGui(const Arguments& arguments, Console& /*out*/)
{
    std::string program = findDesktopProgram("The window is opened by");
    std::vector<std::string> words = arguments.words;
    std::vector<char*> argv{program.data()};
    for (std::string& word : words)
        argv.push_back(word.data());
    argv.push_back(nullptr);

    execv(program.c_str(), argv.data());
    throw inputError("Cannot start {}: {}.", program, lastSystemError());
}

} // namespace

Command guiCommand()
{
    return {.name = "gui", .summary = "Open a checkpoint in the desktop application", .run = runGui};
}

} // namespace quantloupe::cli
