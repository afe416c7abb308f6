#include "core/writing/layouts/module_lists.h"

#include "core/base/text.h"
#include "core/model/loader_facts.h"
#include "core/model/module_names.h"

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

namespace quantloupe {
namespace {

/// Loaders try each entry on each module.
constexpr std::size_t mostExpertsByName = 2048;

bool mayBeLinearModule(const TensorInfo& info)
{
    return info.shape.size() == 2 && info.role.isModuleWeight && !info.role.isLookupTable;
}

std::string escapedForRegex(std::string_view text)
{
    std::string escaped;
    for (const char character : text) {
        if (contains(R"(\.^$*+?()[]{}|)", {&character, 1}))
            escaped += '\\';
        escaped += character;
    }
    return escaped;
}

std::string alternativesOf(const std::vector<std::string>& words)
{
    std::string text;
    for (const std::string& word : words)
        text.append(&word == words.data() ? "" : "|").append(word);
    return words.size() == 1 ? text : '(' + text + ')';
}

} // namespace

KeptModules listKeptModules(std::span<const Assignment> assignments, const ModelDescription& model)
{
    KeptModules kept;
    std::vector<std::string> expertNames;
    const LoaderFacts facts = loaderFactsOf(model);
    const std::string_view head = facts.tiedHead.empty() ? headModule : facts.tiedHead;
    bool listsHead = true;
    std::string lastExperts;
    for (const Assignment& assignment : assignments) {
        const TensorInfo& info = assignment.tensor->info();
        if (info.role.isModuleWeight && moduleOfWeight(info.name) == head &&
            (assignment.scheme || mayBeLinearModule(info)))
            listsHead = false;
        listsHead = listsHead && !(assignment.scheme && info.role.kind == TensorKind::Head);
        if (assignment.scheme || info.role.kind == TensorKind::Bias || info.shape.size() < 2)
            continue;
        const std::optional<std::string> experts = expertsModuleOf(info.name, info.role);
        const bool isExpert = experts && !assignments[assignment.schemeSet].scheme &&
                              (mayBeLinearModule(info) || info.shape.size() == 3);
        if (isExpert && std::exchange(lastExperts, *experts) != *experts)
            std::ranges::move(spellingsOfModule(*experts, facts), std::back_inserter(kept.experts));
        if (mayBeLinearModule(info))
            std::ranges::move(spellingsOfModule(moduleOfWeight(info.name), facts),
                              std::back_inserter(isExpert ? expertNames : kept.names));
    }
    if (expertNames.size() <= mostExpertsByName)
        kept.names.insert(kept.names.end(), expertNames.begin(), expertNames.end());
    if (listsHead)
        kept.names.emplace(kept.names.begin(), head);
    return kept;
}

bool keptNamesCatch(const OutputLayout& layout, const ModelDescription& model)
{
    return layout.matchesSuffixes && model.isForTransformers();
}

std::vector<NameCatch> findNameCatches(std::span<const Assignment> assignments, const ModelDescription& model)
{
    const auto moduleAt = [&](std::size_t index) {
        return moduleOfWeight(assignments[index].tensor->info().name);
    };
    const KeptModules kept = listKeptModules(assignments, model);
    std::unordered_map<std::string_view, std::size_t> indexOfKept;
    std::set<std::size_t> lengths;
    for (const std::string& name : kept.names) {
        indexOfKept.emplace(name, assignments.size());
        lengths.insert(name.size());
    }
    for (std::size_t index = 0; index < assignments.size(); ++index) {
        if (const auto entry = indexOfKept.find(moduleAt(index)); entry != indexOfKept.end())
            entry->second = index;
    }

    std::vector<NameCatch> catches;
    for (std::size_t index = 0; index < assignments.size(); ++index) {
        const std::string_view module = moduleAt(index);
        for (auto length = lengths.begin(); length != lengths.end() && *length < module.size(); ++length) {
            if (const auto entry = indexOfKept.find(module.substr(module.size() - *length));
                entry != indexOfKept.end())
                catches.push_back({entry->second, index});
        }
    }
    return catches;
}

std::vector<std::size_t> findCaughtByKeptNames(std::span<const Assignment> assignments,
                                               const ModelDescription& model)
{
    std::vector<std::size_t> caught;
    for (const NameCatch& found : findNameCatches(assignments, model)) {
        if (assignments[found.caught].scheme)
            caught.push_back(found.caught);
    }
    return caught;
}

std::vector<std::string> patternsOfModules(std::span<const std::string> modules)
{
    // A name is cut around its first number. Tails that occur with the same numbers share a pattern.
    using Pair = std::pair<std::string, std::string>;
    constexpr std::string_view digits = "0123456789";
    std::map<Pair, std::vector<std::string>> numbersOfEnds;
    for (const std::string& module : modules) {
        const std::string_view name = withoutModelWrappers(module);
        const std::size_t first = std::min(name.find_first_of(digits), name.size());
        const std::size_t last = std::min(name.find_first_not_of(digits, first), name.size());
        const std::string tail = escapedForRegex(name.substr(last));
        numbersOfEnds[{escapedForRegex(name.substr(0, first)),
                       isExpertsModule(module) ? tail + R"((\..*)?)" : tail}]
            .emplace_back(name.substr(first, last - first));
    }
    std::map<std::string, std::vector<std::string>> tailsOfStarts;
    for (const auto& [ends, numbers] : numbersOfEnds)
        tailsOfStarts[ends.first + alternativesOf(numbers)].push_back(ends.second);

    std::vector<std::string> patterns;
    patterns.reserve(tailsOfStarts.size());
    for (const auto& [start, tails] : tailsOfStarts)
        patterns.push_back("re:" + std::string(modelWrappersPattern) + start + alternativesOf(tails) + '$');
    return patterns;
}

} // namespace quantloupe
