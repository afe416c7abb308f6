#pragma once

// Small pieces of output that several commands share.

#include "app/cli/console.h"
#include "core/analysis/finding.h"

#include <span>

namespace quantloupe::cli {

/// Stands for a number that is undefined.
inline constexpr std::string_view noNumber = "–";

std::string decimalText(std::optional<double> number, int decimals);
/// "0.4 s", "12 min 5 s", "2 h 10 min"
std::string durationText(double seconds);
std::string joined(std::span<const std::string> words, std::string_view separator = ", ");

/// The gravest first, and only a few of each code.
void printFindings(Console& out, std::span<const Finding> findings);

} // namespace quantloupe::cli
