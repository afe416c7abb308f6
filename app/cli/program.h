#pragma once

#include "app/cli/command.h"

namespace quantloupe::cli {

/// Throws a usage Error if no command has that name.
Command findCommand(const std::string& word);

/// All of the command line, given the words after the program's name. Returns the exit status, unless a
/// signal that stopped the job now ends the process.
int runProgram(const std::vector<std::string>& words);

} // namespace quantloupe::cli
