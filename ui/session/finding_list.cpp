#include "ui/session/finding_list.h"

#include "core/checks/rule.h"

#include <set>
#include <unordered_map>

namespace quantloupe {
namespace {

/// The comparison repeats what opening the checkpoint showed.
void appendUnseen(FindingList& list, const ComparedFindings& compared)
{
    if (compared.findings.empty())
        return;
    std::vector<Finding>& findings = list.result.findings;
    findings.reserve(findings.size() + compared.findings.size()); // The set views its strings.
    std::set<std::tuple<std::string_view, std::optional<std::string_view>, std::string_view>> seen;
    for (const Finding& finding : findings)
        seen.emplace(finding.code, finding.tensor, finding.message);
    for (std::size_t index = 0; index < compared.findings.size(); ++index) {
        const Finding& finding = compared.findings[index];
        if (!seen.contains({finding.code, finding.tensor, finding.message})) {
            findings.push_back(finding);
            list.tensorOf.push_back(compared.counterparts[index]);
        }
    }
}

} // namespace

FindingList::FindingList(const Checkpoint& checkpoint, CheckResult checked, const ComparedFindings& compared)
    : result(std::move(checked)), firstCompared(result.findings.size()), comparisonVerdict(compared.verdict),
      tensorOf(firstCompared), gravestOf(checkpoint.tensors.size())
{
    appendUnseen(*this, compared);
    verdict = checkVerdict(result);
    groups = groupFindings(result.findings);
    for (const FindingGroup& group : groups)
        order.insert(order.end(), group.members.begin(), group.members.end());

    std::unordered_map<std::string_view, std::size_t> indices;
    for (std::size_t tensor = 0; !order.empty() && tensor < checkpoint.tensors.size(); ++tensor)
        indices.emplace(checkpoint.tensors[tensor]->info().name, tensor);
    for (const std::size_t index : order) {
        const Finding& finding = result.findings[index];
        errors += finding.severity == Severity::Error ? 1 : 0;
        warnings += finding.severity == Severity::Warning ? 1 : 0;
        std::optional<std::size_t>& tensor = tensorOf[index];
        if (const auto named = finding.tensor && !tensor ? indices.find(*finding.tensor) : indices.end();
            named != indices.end())
            tensor = named->second;
        if (tensor && finding.severity != Severity::Note && !gravestOf[*tensor])
            gravestOf[*tensor] = index;
    }
}

std::string_view causeTitle(const std::string& code)
{
    const Rule* rule = findRule(code);
    return rule != nullptr ? rule->title : code;
}

} // namespace quantloupe
