#include "app/cli/findings_summary.h"

#include "core/base/text.h"
#include "core/results/finding_code.h"
#include "core/results/finding_groups.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

constexpr std::size_t foldedNamesShown = 4;
constexpr std::size_t longestFoldedName = 160;
/// Up to this many findings say more in their own words than folded.
constexpr std::size_t fewFindings = 3;
/// Findings about files have no names to fold.
constexpr std::size_t namelessFindingsShown = 8;

Style severityStyle(Severity severity)
{
    if (severity == Severity::Error)
        return Style::Bad;
    return severity == Severity::Warning ? Style::Warning : Style::Accent;
}

void printFoldedNames(Console& out, std::span<const FoldedName> names)
{
    std::size_t others = 0;
    for (std::size_t index = 0; index < names.size(); ++index) {
        const std::string& text = names[index].text;
        if (index >= foldedNamesShown)
            others += names[index].count;
        else
            out.line({"  ",
                      {text.size() > longestFoldedName ? text.substr(0, longestFoldedName) + "…" : text,
                       Style::Accent}});
    }
    if (others > 0)
        out.line({{"  and " + countText(others, "other tensor"), Style::Dim}});
}

void printFindingGroup(Console& out, const FindingGroup& group, std::span<const Finding> findings,
                       bool unfolded)
{
    const FindingKind kind = kindOf(group.code);
    std::size_t tensors = 0;
    for (const FoldedName& name : group.tensors)
        tensors += name.count;
    out.line();
    out.line({{severityName(group.severity), severityStyle(group.severity)},
              " ",
              {kind.spelling, Style::Bold},
              kind.remedy.empty() ? "" : fmt::format(" · {}", kind.title),
              {tensors > 1 ? " · " + countText(tensors, "tensor") : "", Style::Dim}});

    std::size_t shown = group.members.size();
    if (!unfolded && shown > fewFindings) {
        printFoldedNames(out, group.tensors);
        shown = tensors > 0 ? 1 : std::min(shown, namelessFindingsShown);
    }
    for (const std::size_t member : std::span(group.members).first(shown))
        out.paragraph({"  "}, findings[member].message);
    if (const std::size_t more = group.members.size() - shown; more > 0)
        out.line({{fmt::format("  and {} more; --json has all", countText(more)), Style::Dim}});
    // A note asks for nothing to be done.
    if (!kind.remedy.empty() && group.severity != Severity::Note)
        out.paragraph({{"  → ", Style::Dim}}, kind.remedy, Style::Dim);
}

} // namespace

Style verdictStyle(std::span<const Finding> findings)
{
    Severity gravest = Severity::Note;
    for (const Finding& finding : findings)
        gravest = std::max(gravest, finding.severity);
    return gravest == Severity::Note ? Style::Good : severityStyle(gravest);
}

void printFindings(Console& out, std::span<const Finding> findings, bool unfolded)
{
    for (const FindingGroup& group : groupFindings(findings))
        printFindingGroup(out, group, findings, unfolded);
}

} // namespace quantloupe::cli
