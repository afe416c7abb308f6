#include "app/cli/wording.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace quantloupe::cli {
namespace {

constexpr std::size_t findingsShownPerCode = 5;

Style severityStyle(Severity severity)
{
    if (severity == Severity::Error)
        return Style::Bad;
    return severity == Severity::Warning ? Style::Warning : Style::Accent;
}

} // namespace

std::string decimalText(std::optional<double> number, int decimals)
{
    return number ? fmt::format("{:.{}f}", *number, decimals) : std::string(noNumber);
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

void printFindings(Console& out, std::span<const Finding> findings)
{
    std::map<std::pair<Severity, std::string_view>, std::vector<const Finding*>, std::greater<>> groups;
    for (const Finding& finding : findings)
        groups[{finding.severity, finding.code}].push_back(&finding);

    for (const auto& [kind, group] : groups) {
        out.line();
        out.line({{severityName(kind.first), severityStyle(kind.first)}, " ", {kind.second, Style::Bold}});
        const std::size_t shown = std::min(group.size(), findingsShownPerCode);
        for (const Finding* finding : std::span(group).first(shown))
            out.paragraph({"  "}, finding->message);
        if (shown < group.size())
            out.line({{fmt::format("  and {} more; --json has all", countText(group.size() - shown)),
                       Style::Dim}});
    }
}

} // namespace quantloupe::cli
