#include "core/report/findings_markdown.h"

#include "core/analysis/finding_groups.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/checks/rule.h"
#include "core/report/markdown.h"

#include <fmt/core.h>

#include <set>

namespace quantloupe {
namespace {

constexpr std::size_t spelledPerCause = 5;

/// Takes the folders that lead to some paths out of a text.
class FolderEraser {
public:
    explicit FolderEraser(std::span<const std::filesystem::path> paths)
    {
        for (const std::filesystem::path& path : paths) {
            for (auto folder = path.parent_path(); folder.is_absolute() && folder.has_relative_path();
                 folder = folder.parent_path())
                m_folders.insert(folder.string() + '/');
        }
    }

    std::string operator()(std::string text) const
    {
        for (const std::string& folder : m_folders) {
            for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
                if (at == 0 || contains(" \"'(", text.substr(at - 1, 1)))
                    text.erase(at, folder.size());
                else
                    ++at;
            }
        }
        return text;
    }

private:
    std::set<std::string, std::greater<>> m_folders; ///< Each comes before its parent.
};

std::string findingBullet(const Finding& finding, const FolderEraser& erase)
{
    std::string bullet = "- ";
    if (finding.tensor && !contains(finding.message, *finding.tensor))
        bullet += markdownCode(*finding.tensor) + ": ";
    bullet += markdownText(erase(finding.message)) + '\n';
    if (!finding.expected.empty())
        bullet += "  - Expected: " + markdownText(erase(finding.expected)) + '\n';
    if (!finding.found.empty())
        bullet += "  - Found: " + markdownText(erase(finding.found)) + '\n';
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

std::string findingsMarkdown(std::span<const Finding> findings,
                             std::span<const std::filesystem::path> privatePaths)
{
    const FolderEraser erase(privatePaths);
    std::string text;
    for (const FindingGroup& group : groupFindings(findings)) {
        const Rule* rule = findRule(group.code);
        text += fmt::format("### {} ({}, {})\n\n", markdownText(rule != nullptr ? rule->title : group.code),
                            countText(group.members.size(), severityName(group.severity)),
                            markdownCode(group.code));
        for (std::size_t index = 0; index < std::min(group.members.size(), spelledPerCause); ++index)
            text += findingBullet(findings[group.members[index]], erase);
        if (group.members.size() > spelledPerCause)
            text += restBullet(group);
        text += rule != nullptr ? fmt::format("\n**Remedy:** {}\n\n", rule->remedy) : "\n";
    }
    return text;
}

std::string checkMarkdown(const CheckResult& result, std::string_view verdict,
                          std::span<const std::filesystem::path> privatePaths)
{
    const FolderEraser erase(privatePaths);
    std::string text = fmt::format("## Findings in {}\n\n{}\n\n{}", markdownCode(result.checkpoint),
                                   markdownText(erase(std::string(verdict))),
                                   findingsMarkdown(result.findings, privatePaths));
    if (!result.notChecked.empty()) {
        text += "### Not checked\n\n";
        for (const std::string& sentence : result.notChecked)
            text += "- " + markdownText(erase(sentence)) + '\n';
        text += '\n';
    }
    if (result.tensorParallelSizes)
        text += tensorParallelText(*result.tensorParallelSizes) + "\n\n";
    return text + fmt::format("Checked with quantloupe {}.\n", version());
}

} // namespace quantloupe
