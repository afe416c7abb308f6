#pragma once

// Figures as the terminal and reports spell them.

#include <optional>
#include <span>
#include <string>

namespace quantloupe {

struct ErrorStats;

/// Stands for a number that is undefined.
inline constexpr std::string_view noNumber = "–";

inline constexpr std::string_view sqnrExplained =
    "SQNR is the power of the weights over that of their errors: more is better, and 6 dB is worth a bit.";

std::string decimalText(std::optional<double> number, int decimals);
/// "12.5%"
std::string shareText(double part, double whole);
/// "31.5 dB"
std::string decibelText(std::optional<double> db);
/// "31.5 dB", "lossless"
std::string sqnrText(const ErrorStats& errors);
std::string weightedErrorText(const ErrorStats& errors);
std::string joined(std::span<const std::string> words, std::string_view separator = ", ");

} // namespace quantloupe
