#pragma once

// Texts for other programs, made from the table of commands so that they cannot go stale.

#include "app/cli/command.h"

#include <span>

namespace quantloupe::cli {

/// quantloupe(1), in roff.
std::string manPage(std::span<const Command> commands);

std::string bashCompletion(std::span<const Command> commands);
std::string zshCompletion(std::span<const Command> commands);
std::string fishCompletion(std::span<const Command> commands);

/// What `quantloupe --generate WORDS` prints. Throws a usage Error.
std::string generatedText(std::span<const std::string> words, std::span<const Command> commands);

} // namespace quantloupe::cli
