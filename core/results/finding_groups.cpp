#include "core/results/finding_groups.h"

#include <algorithm>
#include <map>
#include <set>

namespace quantloupe {

std::vector<FindingGroup> groupFindings(std::span<const Finding> findings)
{
    std::vector<FindingGroup> groups;
    std::map<std::pair<FindingCode, Severity>, std::size_t> indices;
    for (std::size_t index = 0; index < findings.size(); ++index) {
        const Finding& finding = findings[index];
        const auto [entry, isNew] = indices.try_emplace({finding.code, finding.severity}, groups.size());
        if (isNew)
            groups.push_back({finding.code, finding.severity});
        groups[entry->second].members.push_back(index);
    }
    for (FindingGroup& group : groups) {
        std::vector<NameToFold> names;
        std::set<std::string_view> seen;
        for (const std::size_t member : group.members) {
            const std::optional<std::string>& tensor = findings[member].tensor;
            if (tensor && seen.insert(*tensor).second)
                names.push_back({*tensor});
        }
        group.tensors = foldNames(names);
    }
    std::ranges::stable_sort(groups, std::greater(), &FindingGroup::severity);
    return groups;
}

} // namespace quantloupe
