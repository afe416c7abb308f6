#include "app/cli/wording.h"

#include "core/analysis/statistics.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {

std::string decimalText(std::optional<double> number, int decimals)
{
    return number ? fmt::format("{:.{}f}", *number, decimals) : std::string(noNumber);
}

std::string weightedErrorText(const ErrorStats& errors)
{
    return errors.weightedNoise ? fmt::format("{:.3g}", *errors.weightedNoise) : std::string(noNumber);
}

std::string sqnrText(const ErrorStats& errors)
{
    if (const auto db = errors.sqnrDb())
        return fmt::format("{:.1f} dB", *db);
    return std::string(errors.count > 0 && errors.noise == 0 && errors.nonfiniteDecoded == 0 ? "lossless"
                                                                                             : noNumber);
}

std::string durationText(double seconds)
{
    if (seconds < 10)
        return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : 1);
    const long long whole = std::llround(seconds);
    if (whole < 60)
        return fmt::format("{} s", whole);
    if (whole < 3600)
        return fmt::format("{} min {} s", whole / 60, whole % 60);
    return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string joined(std::span<const std::string> words, std::string_view separator)
{
    std::string text;
    for (const std::string& word : words)
        text.append(&word == words.data() ? "" : separator).append(word);
    return text;
}

} // namespace quantloupe::cli
