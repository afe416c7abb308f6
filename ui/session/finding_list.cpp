#include "ui/session/finding_list.h"

#include <array>
#include <map>
#include <set>
#include <unordered_map>

namespace quantloupe {
namespace {

/// A code of the check, and that of the comparison for the same fault.
constexpr auto sameFaults = std::to_array<std::pair<FindingCode, FindingCode>>({
    {FindingCode::NanCode, FindingCode::NonfiniteDecoded},
    {FindingCode::NonfiniteScale, FindingCode::NonfiniteDecoded},
    {FindingCode::NonfiniteWeight, FindingCode::NonfiniteDecoded},
    {FindingCode::ZeroScale, FindingCode::DamagedTiles},
    {FindingCode::ReciprocalScale, FindingCode::InvertedScales},
    {FindingCode::RoundedScale, FindingCode::TileGains},
    {FindingCode::GptqWrongVersion, FindingCode::ZeroPointOffByOne},
});

/// Where both found one fault, the check's error stays, as it is nearer the cause; but its warning gives way
/// to the comparison's proof. Returns which of the comparison's findings are thereby said already.
std::vector<bool> dropRestated(std::vector<Finding>& checked, const ComparedFindings& compared,
                               const Checkpoint& checkpoint)
{
    std::map<std::pair<FindingCode, std::string_view>, std::size_t> proofs;
    for (std::size_t index = 0; index < compared.findings.size(); ++index) {
        if (const auto tensor = compared.counterparts[index])
            proofs[{compared.findings[index].code, checkpoint.tensors[*tensor]->info().name}] = index;
    }
    std::vector<bool> isSaid(compared.findings.size());
    std::erase_if(checked, [&](const Finding& finding) {
        const auto* row =
            std::ranges::find(sameFaults, finding.code, [](const auto& each) { return each.first; });
        const auto proof = row != sameFaults.end() && finding.tensor
                               ? proofs.find({row->second, *finding.tensor})
                               : proofs.end();
        if (proof == proofs.end())
            return false;
        if (finding.severity == Severity::Error)
            isSaid[proof->second] = true;
        return finding.severity != Severity::Error;
    });
    return isSaid;
}

/// The comparison repeats what opening the checkpoint showed.
void appendUnseen(FindingList& list, const ComparedFindings& compared, const std::vector<bool>& isSaid)
{
    if (compared.findings.empty())
        return;
    std::vector<Finding>& findings = list.result.findings;
    findings.reserve(findings.size() + compared.findings.size()); // The set views its strings.
    std::set<std::tuple<FindingCode, std::optional<std::string_view>, std::string_view>> seen;
    for (const Finding& finding : findings)
        seen.emplace(finding.code, finding.tensor, finding.message);
    for (std::size_t index = 0; index < compared.findings.size(); ++index) {
        const Finding& finding = compared.findings[index];
        if (!isSaid[index] && !seen.contains({finding.code, finding.tensor, finding.message})) {
            findings.push_back(finding);
            list.tensorOf.push_back(compared.counterparts[index]);
        }
    }
}

} // namespace

FindingList::FindingList(const Checkpoint& checkpoint, CheckResult checked, const ComparedFindings& compared)
    : result(std::move(checked)), comparisonVerdict(compared.verdict), gravestOf(checkpoint.tensors.size())
{
    const std::vector<bool> isSaid = dropRestated(result.findings, compared, checkpoint);
    firstCompared = result.findings.size();
    tensorOf.resize(firstCompared);
    appendUnseen(*this, compared, isSaid);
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

} // namespace quantloupe
