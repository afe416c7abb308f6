#include "app/cli/command.h"
#include "core/base/error.h"

#include <unistd.h>

#include <filesystem>

namespace quantloupe::cli {
namespace {

std::vector<Finding> runGui(const Arguments& arguments, Console& /*out*/)
{
    std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("quantloupe-gui");
    std::vector<std::string> words = arguments.words;
    std::vector<char*> argv{program.data()};
    for (std::string& word : words)
        argv.push_back(word.data());
    argv.push_back(nullptr);

    execv(program.c_str(), argv.data());
    const int cause = errno;
    if (cause == ENOENT)
        throw inputError("The desktop application, {}, is missing; it is built with -DQUANTLOUPE_GUI=ON.",
                         program);
    throw inputError("Cannot start {}: {}.", program, std::generic_category().message(cause));
}

} // namespace

Command guiCommand()
{
    return {.name = "gui", .summary = "Open a checkpoint in the desktop application", .run = runGui};
}

} // namespace quantloupe::cli
