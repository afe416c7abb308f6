#include "app/cli/wording.h"

#include "core/base/text.h"
#include "core/opening/checkpoint.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {

void printCheckpointTitle(Console& out, const Checkpoint& checkpoint, const std::string& lastFact)
{
    std::vector<std::string> facts{"", checkpoint.container};
    if (checkpoint.files.size() > 1)
        facts.push_back(countText(checkpoint.files.size(), "file"));
    facts.push_back(bytesText(checkpoint.fileBytes));
    if (!lastFact.empty())
        facts.push_back(lastFact);
    out.line({{checkpoint.title, Style::Bold}, {joined(facts, " · "), Style::Dim}});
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

} // namespace quantloupe::cli
