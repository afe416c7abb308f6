#include "app/cli/wording.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {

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

} // namespace quantloupe::cli
