#pragma once

#include "app/cli/command.h"

namespace quantloupe::cli {

/// What the parser, the help, the man page and the completions know of an option.
struct OptionRow {
    std::string spelling;
    std::string value; ///< Empty for a flag.
    std::string help;
    bool required = false;

    bool isOperand() const { return !spelling.starts_with('-'); }
};

OptionRow optionRow(Option option);
bool takesPath(Option option);

} // namespace quantloupe::cli
