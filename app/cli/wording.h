#pragma once

// Small pieces of output that several commands share.

#include "app/cli/console.h"

#include <optional>
#include <span>

namespace quantloupe {
struct ErrorStats;
}

namespace quantloupe::cli {

/// Stands for a number that is undefined.
inline constexpr std::string_view noNumber = "–";

std::string decimalText(std::optional<double> number, int decimals);
/// "31.5 dB", "lossless"
std::string sqnrText(const ErrorStats& errors);
std::string weightedErrorText(const ErrorStats& errors);
/// "0.4 s", "12 min 5 s", "2 h 10 min"
std::string durationText(double seconds);
std::string joined(std::span<const std::string> words, std::string_view separator = ", ");

} // namespace quantloupe::cli
