#include "core/report/findings_markdown.h"

#include "core/base/text.h"
#include "core/base/version.h"
#include "core/checks/finding_text.h"
#include "core/report/markdown.h"
#include "core/report/private_paths.h"
#include "core/results/finding_code.h"
#include "core/results/finding_groups.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

constexpr std::size_t spelledPerCause = 5;

PrivatePaths privatePathsOf(std::span<const fs::path> files)
{
    PrivatePaths paths;
    for (const fs::path& file : files)
        paths.add(file);
    return paths;
}

std::string findingBullet(const Finding& finding, const PrivatePaths& paths)
{
    std::string bullet = "- ";
    if (omitsItsTensor(finding))
        bullet += markdownCode(*finding.tensor) + ": ";
    bullet += markdownText(paths.scrub(finding.message)) + '\n';
    if (!finding.expected.empty())
        bullet += "  - Expected: " + markdownText(paths.scrub(finding.expected)) + '\n';
    if (!finding.found.empty())
        bullet += "  - Found: " + markdownText(paths.scrub(finding.found)) + '\n';
    return bullet;
}

std::string restBullet(const FindingGroup& group)
{
    std::string bullet = fmt::format("- And {} more.", countText(group.members.size() - spelledPerCause));
    for (std::size_t index = 0; index < std::min(group.tensors.size(), spelledPerCause); ++index)
        bullet += (index == 0 ? " In all: " : ", ") + markdownCode(group.tensors[index].text);
    return bullet + (group.tensors.size() > spelledPerCause ? " and others\n" : "\n");
}

} // namespace

std::string findingsMarkdown(std::span<const Finding> findings, std::span<const fs::path> privatePaths)
{
    const PrivatePaths paths = privatePathsOf(privatePaths);
    std::string text;
    for (const FindingGroup& group : groupFindings(findings)) {
        const FindingKind kind = kindOf(group.code);
        text += fmt::format("### {} ({}, {})\n\n", markdownText(kind.title),
                            countText(group.members.size(), severityName(group.severity)),
                            markdownCode(kind.spelling));
        for (std::size_t index = 0; index < std::min(group.members.size(), spelledPerCause); ++index)
            text += findingBullet(findings[group.members[index]], paths);
        if (group.members.size() > spelledPerCause)
            text += restBullet(group);
        text += !kind.remedy.empty() ? fmt::format("\n**Remedy:** {}\n\n", kind.remedy) : "\n";
    }
    return text;
}

std::string checkMarkdown(const CheckResult& result, std::string_view verdict,
                          std::span<const fs::path> privatePaths)
{
    const PrivatePaths paths = privatePathsOf(privatePaths);
    std::string text = fmt::format("## Findings in {}\n\n{}\n\n{}", markdownCode(result.checkpoint),
                                   markdownText(paths.scrub(std::string(verdict))),
                                   findingsMarkdown(result.findings, privatePaths));
    if (!result.notChecked.empty()) {
        text += "### Not checked\n\n";
        for (const std::string& sentence : result.notChecked)
            text += "- " + markdownText(paths.scrub(sentence)) + '\n';
        text += '\n';
    }
    if (result.tensorParallelSizes)
        text += tensorParallelText(*result.tensorParallelSizes) + "\n\n";
    return text + fmt::format("Checked with quantloupe {}.\n", version());
}

} // namespace quantloupe
