#include "core/writing/assignment.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/onnx.h"
#include "core/results/scheme_notes.h"
#include "core/writing/assignment_remarks.h"
#include "core/writing/gguf_assignment.h"
#include "core/writing/layouts/module_lists.h"
#include "core/writing/loader_choice.h"
#include "core/writing/quantizable.h"
#include "core/writing/unmatched_globs.h"

#include <nlohmann/json.hpp>

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

namespace quantloupe {
namespace {

/// A scheme, or nothing to keep a tensor.
using Wish = std::optional<Scheme>;
using SetMembers = std::vector<std::size_t>;

constexpr std::string_view keptOnRequest = "kept on request";

Wish parseWish(std::string_view text)
{
    return lowercase(trimmed(text)) == keepScheme ? Wish() : parseScheme(text);
}

std::string_view wishText(const Wish& wish)
{
    return wish ? wish->text : keepScheme;
}

bool isSameWish(const Wish& left, const Wish& right)
{
    const auto essence = [](const Scheme& scheme) {
        const Recipe& recipe = scheme.recipe;
        return std::tuple(scheme.tile, recipe.coding, recipe.rule, recipe.scaleType, recipe.powerOfTwoScale,
                          recipe.bits, recipe.high, recipe.searches, scheme.blocks);
    };
    return left && right ? essence(*left) == essence(*right) : !left && !right;
}

const std::string& nameOfAssigned(const Assignment& assignment)
{
    return assignment.tensor->info().name;
}

bool isOpenToWishes(const Assignment& assignment)
{
    return assignment.whyKept.empty() || assignment.isOptional;
}

std::vector<SetMembers> gatherSchemeSets(std::span<const Assignment> tensors)
{
    std::vector<SetMembers> sets(tensors.size());
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (isOpenToWishes(tensors[index]))
            sets[tensors[index].schemeSet].push_back(index);
    }
    std::erase_if(sets, [](const SetMembers& members) { return members.empty(); });
    return sets;
}

/// One excluded member keeps its set, and one included member brings it in. Gives those that this moves.
TensorTally applyFilterToSets(const TensorFilter& filter, std::span<const SetMembers> sets,
                              std::span<Assignment> tensors)
{
    const TensorFilter included{filter.include, {}};
    const TensorFilter notExcluded{{}, filter.exclude};
    TensorTally moved;
    for (const SetMembers& members : sets) {
        const auto nameAt = [&](std::size_t index) -> const std::string& {
            return nameOfAssigned(tensors[index]);
        };
        const bool isAccepted =
            std::ranges::any_of(members,
                                [&](std::size_t index) { return included.accepts(nameAt(index)); }) &&
            std::ranges::all_of(members,
                                [&](std::size_t index) { return notExcluded.accepts(nameAt(index)); });
        for (const std::size_t index : members) {
            if (tensors[index].whyKept.empty() && filter.accepts(nameAt(index)) != isAccepted)
                moved.add(tensors[index]);
            if (!isAccepted) {
                tensors[index].whyKept = "left out by --include or --exclude";
                tensors[index].isOptional = false;
            }
        }
    }
    return moved;
}

struct SchemeRule {
    std::string text;
    Wish wish;
    std::vector<bool> reaches; ///< For each tensor.
};

/// Where a rule's glob ends. A scheme may have an = of its own, as in scale=bf16.
std::size_t endOfGlob(const std::string& rule)
{
    const std::size_t equals = rule.find('=');
    if (equals == std::string::npos)
        throw usageError("\"{}\" is not a rule; write GLOB=SCHEME, as in '*.down_proj.*=int8:channel'.",
                         excerpt(rule));
    return equals;
}

/// Each scheme that the choice names.
std::vector<Scheme> wishedSchemes(const SchemeChoice& choice)
{
    std::vector<Scheme> schemes;
    const auto add = [&](const Wish& wish) {
        if (wish)
            schemes.push_back(*wish);
    };
    if (choice.plan) {
        std::set<std::string_view> texts;
        for (const PlannedTensor& tensor : choice.plan->tensors)
            texts.insert(tensor.scheme);
        for (const std::string_view text : texts)
            add(parseWish(text));
    } else {
        add(choice.scheme);
    }
    for (const std::string& rule : choice.rules)
        add(parseWish(std::string_view(rule).substr(endOfGlob(rule) + 1)));
    return schemes;
}

/// A rule reaches what is kept by custom only if it matches no ordinary layer, so `*` leaves the head alone.
SchemeRule parseSchemeRule(const std::string& text, const Checkpoint& checkpoint,
                           std::span<const Assignment> tensors)
{
    const std::size_t equals = endOfGlob(text);
    const std::string glob(trimmed(std::string_view(text).substr(0, equals)));
    SchemeRule rule{text, parseWish(std::string_view(text).substr(equals + 1)),
                    std::vector<bool>(tensors.size())};

    std::vector<std::size_t> matched;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (matchesGlob(nameOfAssigned(tensors[index]), glob))
            matched.push_back(index);
    }
    const auto isOrdinary = [&](std::size_t index) { return tensors[index].whyKept.empty(); };
    if (matched.empty())
        throw usageError("The rule \"{}\" matches no tensor. {}", excerpt(text),
                         adviceOnGlob(glob, checkpoint));
    const bool isBroad = rule.wish && std::ranges::any_of(matched, isOrdinary);
    for (const std::size_t index : matched)
        rule.reaches[index] = isBroad ? isOrdinary(index) : isOpenToWishes(tensors[index]);
    if (rule.wish && std::ranges::none_of(matched, [&](std::size_t index) { return rule.reaches[index]; })) {
        const Assignment& first = tensors[matched.front()];
        throw usageError("The rule \"{}\" matches nothing that loaders take quantized: {} is {}{}.",
                         excerpt(text), excerpt(nameOfAssigned(first)), first.whyKept,
                         first.tensor->info().role.isTokenEmbedding ? ", and may be tied to the head" : "");
    }
    return rule;
}

class SchemeAssigner {
public:
    SchemeAssigner(const Checkpoint& checkpoint, const SchemeChoice& choice)
        : m_checkpoint(checkpoint), m_choice(choice), m_uniform(choice.plan ? Wish() : choice.scheme),
          m_target(parseTarget(choice.target.empty() && choice.plan ? choice.plan->target : choice.target)),
          m_layout(&chooseOutputLayout(
              layoutForTarget(choice.layout.empty() && choice.plan ? choice.plan->layout : choice.layout,
                              m_target),
              wishedSchemes(choice))),
          m_loaders(checkpoint.model, *m_layout, m_target),
          m_tensors(classifyTensors(checkpoint, m_layout, m_target)), m_sets(gatherSchemeSets(m_tensors)),
          m_planned(m_tensors.size()), m_ggufHead(m_layout->isGguf() ? ggufHeadOf(checkpoint) : nullptr)
    {
    }

    Assignments run()
    {
        if (m_choice.plan)
            readPlan(*m_choice.plan);
        for (const std::string& text : m_choice.rules)
            m_rules.push_back(parseSchemeRule(text, m_checkpoint, m_tensors));

        requireGlobsToMatch(m_choice.filter, m_checkpoint);
        m_remarks.moved = applyFilterToSets(m_choice.filter, m_sets, m_tensors);
        for (const SetMembers& members : m_sets)
            assignSet(members);
        keepCaughtSets();
        settleSplitStacks(m_tensors, m_checkpoint.model, *m_layout);
        requireSomethingToQuantize();
        requireFreeNames();

        Config config = *m_checkpoint.config;
        Metadata metadata;
        m_layout->declare(m_tensors, m_checkpoint.model, config, metadata); // For its refusals.
        std::vector<LoaderVerdict> loaders =
            m_layout->isGguf() ? std::vector{llamaCppOn(m_checkpoint)} : m_loaders.approve(m_tensors);
        std::vector<Finding> findings = notesOnSchemeNames(wishedSchemes(m_choice));
        std::ranges::move(m_remarks.sumUp(m_tensors, m_choice.filter, m_loaders.findingsOn(loaders)),
                          std::back_inserter(findings));
        return {m_layout, std::move(m_tensors), std::move(findings), std::move(loaders)};
    }

private:
    void readPlan(const Plan& plan)
    {
        std::unordered_map<std::string_view, std::size_t> indexOfName(m_tensors.size());
        for (std::size_t index = 0; index < m_tensors.size(); ++index)
            indexOfName.emplace(nameOfAssigned(m_tensors[index]), index);
        for (const PlannedTensor& planned : plan.tensors) {
            const auto found = indexOfName.find(planned.name);
            if (found == indexOfName.end()) {
                throw usageError("The plan names {}, which is not in {}; it may be another model's plan.",
                                 excerpt(planned.name), m_checkpoint.title);
            }
            const auto [entry, isNew] = m_plannedWishes.try_emplace(planned.scheme);
            if (isNew)
                entry->second = parseWish(planned.scheme);
            const Wish& wish = entry->second;
            const Assignment& tensor = m_tensors[found->second];
            if (wish && !isOpenToWishes(tensor)) {
                throw usageError("The plan gives {} to {}, which is {}; loaders take it only unquantized.",
                                 wish->text, excerpt(planned.name), tensor.whyKept);
            }
            if (const Wish* earlier = std::exchange(m_planned[found->second], &wish);
                earlier != nullptr && !isSameWish(*earlier, wish))
                throw usageError("The plan gives {} two schemes.", excerpt(planned.name));
        }
    }

    Error contradiction(std::string_view who, std::size_t left, const Wish& leftWish, std::size_t right,
                        const Wish& rightWish) const
    {
        return usageError("{} {} to {} and {} to {}, but runtimes fuse these, so they need one scheme.", who,
                          wishText(leftWish), excerpt(nameOfAssigned(m_tensors[left])), wishText(rightWish),
                          excerpt(nameOfAssigned(m_tensors[right])));
    }

    /// That of the last rule to reach a member. It overrides an earlier rule that reaches the same member,
    /// and contradicts one that was aimed at others.
    const Wish* ruledWish(const SetMembers& members)
    {
        const auto reachedBy = [&](const SchemeRule& rule) {
            return std::ranges::find_if(members, [&](std::size_t index) { return rule.reaches[index]; });
        };
        const auto last = std::find_if(m_rules.rbegin(), m_rules.rend(), [&](const SchemeRule& rule) {
            return reachedBy(rule) != members.end();
        });
        if (last == m_rules.rend())
            return nullptr;
        const std::size_t aim = *reachedBy(*last);
        for (const std::size_t index : members) {
            const auto own = std::find_if(last, m_rules.rend(),
                                          [&](const SchemeRule& rule) { return rule.reaches[index]; });
            if (own != m_rules.rend() && isSameWish(own->wish, last->wish))
                continue;
            if (own != m_rules.rend() && !own->reaches[aim])
                throw contradiction("The rules give", index, own->wish, aim, last->wish);
            m_remarks.moved.add(m_tensors[index]);
        }
        return &last->wish;
    }

    const Wish* plannedWish(const SetMembers& members)
    {
        const auto first =
            std::ranges::find_if(members, [&](std::size_t index) { return m_planned[index] != nullptr; });
        if (first == members.end())
            return nullptr;
        for (const std::size_t index : members) {
            if (m_planned[index] == nullptr)
                m_remarks.moved.add(m_tensors[index]);
            else if (!isSameWish(*m_planned[index], *m_planned[*first]))
                throw contradiction("The plan gives", *first, *m_planned[*first], index, *m_planned[index]);
        }
        return m_planned[*first];
    }

    void keepSet(const SetMembers& members, std::string_view why)
    {
        for (const std::size_t index : members) {
            m_tensors[index].scheme.reset();
            m_tensors[index].whyKept = why;
        }
    }

    /// The first member that the scheme does not fit, and why; or nothing.
    std::optional<std::pair<std::size_t, std::string>> findMisfit(const SetMembers& members,
                                                                  const Scheme& scheme) const
    {
        for (const std::size_t index : members) {
            if (std::string cause = m_loaders.misfit(m_tensors[index], scheme); !cause.empty())
                return std::pair(index, std::move(cause));
        }
        return std::nullopt;
    }

    void tallySet(TensorTally& tally, const SetMembers& members, std::size_t culprit, std::string_view cause)
    {
        tally.add(m_tensors[culprit], cause);
        for (const std::size_t index : members) {
            if (index != culprit)
                tally.add(m_tensors[index]);
        }
    }

    void keepUnfitSet(const SetMembers& members, std::size_t culprit, const std::string& cause)
    {
        tallySet(m_remarks.unfit, members, culprit, cause);
        keepSet(members, "fused with a tensor that does not fit");
        m_tensors[culprit].whyKept = cause;
    }

    void assignSet(const SetMembers& members)
    {
        const Assignment& first = m_tensors[members.front()];
        if (!isOpenToWishes(first))
            return;
        const Wish* wish = ruledWish(members);
        wish = wish != nullptr ? wish : plannedWish(members);
        if (wish == nullptr && first.isOptional)
            return;
        if (wish == nullptr && m_choice.plan) {
            tallySet(m_remarks.unplanned, members, members.front(), {});
            keepSet(members, "not in the plan");
            return;
        }
        Wish scheme = wish != nullptr ? *wish : m_uniform;
        if (!scheme) {
            keepSet(members, wish != nullptr ? keptOnRequest : "matched by no rule");
            return;
        }
        if (m_layout->isGguf())
            scheme = fittedToGguf(
                first, wish == nullptr && first.tensor == m_ggufHead ? schemeForGgufHead(*scheme) : *scheme);
        if (first.whyKept == keptAsStack && m_layout->convention != Convention::Fp8) {
            throw usageError(
                "Cannot write {} as {} in the {} layout: only the fp8 layout holds a stack of experts.{}",
                excerpt(nameOfAssigned(first)), scheme->text, m_layout->name, m_remarks.adviceOnStacks());
        }
        if (const auto refusal = findMisfit(members, *scheme)) {
            m_remarks.unfitScheme = m_remarks.unfit.tensors.empty() ? scheme : m_remarks.unfitScheme;
            keepUnfitSet(members, refusal->first, refusal->second);
            return;
        }
        for (const std::size_t index : members) {
            m_tensors[index].scheme = scheme;
            m_tensors[index].whyKept.clear();
            // Integers lose much under another member's larger scale, and no runtime asks it of them.
            if (scheme->recipe.coding == Coding::Integer)
                m_tensors[index].fusedSet = index;
        }
    }

    Scheme fittedToGguf(const Assignment& tensor, const Scheme& wanted)
    {
        const TensorInfo& info = tensor.tensor->info();
        Scheme fitted = fittedToRows(wanted, ggufRowLength(info));
        if (ggufTypeOf(fitted) != ggufTypeOf(wanted)) {
            m_remarks.fallbacks.add(tensor, fmt::format("{}, so it is {} and not {}",
                                                        m_layout->refuseTensor(info, wanted),
                                                        ggufTypeOf(fitted), ggufTypeOf(wanted)));
        }
        return fitted;
    }

    void keepCaughtSets()
    {
        if (!keptNamesCatch(*m_layout, m_checkpoint.model))
            return;
        for (std::vector<std::size_t> caught;
             !(caught = findCaughtByKeptNames(m_tensors, m_checkpoint.model)).empty();) {
            for (const std::size_t index : caught) {
                const auto members =
                    std::ranges::lower_bound(m_sets, m_tensors[index].schemeSet, {},
                                             [](const SetMembers& set) { return set.front(); });
                if (m_tensors[index].scheme)
                    keepUnfitSet(*members, index,
                                 "its name ends with a kept layer's, so loaders would skip it too");
            }
        }
    }

    void requireSomethingToQuantize() const
    {
        if (std::ranges::any_of(m_tensors,
                                [](const Assignment& tensor) { return tensor.scheme.has_value(); }))
            return;
        if (!m_remarks.unfit.tensors.empty()) {
            throw usageError("Nothing in {} fits the {} layout with this scheme. For {}, {}.{}",
                             m_checkpoint.title, m_layout->name, excerpt(m_remarks.unfit.firstName()),
                             m_remarks.unfit.firstCause,
                             m_remarks.tileAdvice(m_remarks.unfit, m_remarks.unfitScheme));
        }
        // Converting or merging to a GGUF is worth doing by itself.
        if (m_layout->isGguf() && std::ranges::count(m_tensors, keptOnRequest, &Assignment::whyKept) > 0)
            return;
        std::map<std::string_view, std::pair<std::int64_t, const Assignment*>> weightsOfReason;
        for (const Assignment& tensor : m_tensors)
            weightsOfReason.try_emplace(tensor.whyKept, 0, &tensor).first->second.first +=
                tensor.tensor->info().elements();
        if (weightsOfReason.empty())
            throw usageError("Nothing in {} would be quantized: it has no tensors.", m_checkpoint.title);
        const Assignment& example = *std::ranges::max_element(weightsOfReason, {}, [](const auto& entry) {
                                         return entry.second.first;
                                     })->second.second;
        throw usageError("Nothing in {} would be quantized, as only linear layers are. {}, for one, is {}.",
                         m_checkpoint.title, excerpt(nameOfAssigned(example)), example.whyKept);
    }

    /// Scales are named after their weight, and the input may have a tensor of that name.
    void requireFreeNames() const
    {
        for (std::size_t index = 0; index + 1 < m_tensors.size(); ++index) {
            const Assignment& tensor = m_tensors[index];
            if (!tensor.scheme || !nameOfAssigned(m_tensors[index + 1]).starts_with(nameOfAssigned(tensor)))
                continue;
            for (const OutputArray& part : m_layout->arraysOf(tensor.tensor->info(), *tensor.scheme)) {
                if (const Tensor* other = m_checkpoint.find(part.array.name);
                    other != nullptr && other != tensor.tensor) {
                    throw usageError(
                        "Cannot quantize {}: the name {} is needed, and {} has a tensor of that name. "
                        "Leave the weight out with --exclude.",
                        excerpt(nameOfAssigned(tensor)), excerpt(part.array.name), m_checkpoint.title);
                }
            }
        }
    }

    const Checkpoint& m_checkpoint;
    const SchemeChoice& m_choice;
    Wish m_uniform;
    std::optional<Loader> m_target;
    const OutputLayout* m_layout;
    LoaderChoice m_loaders;
    std::vector<Assignment> m_tensors;
    std::vector<SetMembers> m_sets; ///< In the order of their first members.
    std::map<std::string, Wish> m_plannedWishes;
    std::vector<const Wish*> m_planned; ///< For each tensor; null where the plan omits it.
    std::vector<SchemeRule> m_rules;
    const Tensor* m_ggufHead;
    AssignmentRemarks m_remarks{m_checkpoint, *m_layout, m_target, m_uniform};
};

/// The config of a quantized model describes all of its layers, so one shard cannot be quantized alone.
/// Nor can the weights of a graph, without that graph.
void requireWholeModel(const Checkpoint& checkpoint)
{
    if (checkpoint.container == onnxFormatName) {
        throw usageError(
            "{} is an ONNX model, and quantloupe does not write or plan those. Give the model that "
            "it was exported from.",
            checkpoint.title);
    }
    if (std::ranges::any_of(checkpoint.components, &Component::isPartial)) {
        throw usageError(
            "{} is one shard of a model, and a loader would take its output for the whole model. "
            "Give the model's folder; --part shares the work among machines.",
            checkpoint.title);
    }
}

} // namespace

Assignments assignSchemes(const Checkpoint& checkpoint, const SchemeChoice& choice)
{
    if (checkpoint.components.size() > 1) {
        throw usageError(
            "{} is a pipeline, whose components load one by one; give the folder of one of them.",
            checkpoint.title);
    }
    requireWholeModel(checkpoint);
    return SchemeAssigner(checkpoint, choice).run();
}

std::vector<Assignment> findQuantizable(const Checkpoint& checkpoint, const TensorFilter& filter,
                                        const OutputLayout& layout, std::optional<Loader> target)
{
    requireWholeModel(checkpoint);
    requireGlobsToMatch(filter, checkpoint);
    std::vector<Assignment> tensors = classifyTensors(checkpoint, &layout, target);
    // The head and the embedding are planned for a target that is known to load them quantized.
    const LoaderJudge judge(checkpoint.model, layout.convention);
    const Scheme integers = parseScheme("int8:channel");
    for (Assignment& tensor : tensors) {
        const TensorInfo& info = tensor.tensor->info();
        if (target && tensor.isOptional && layout.convention == Convention::CompressedTensors &&
            (info.role.kind == TensorKind::Head || info.role.isTokenEmbedding) &&
            judge.ofWeight(*target, formOf(&info, integers)).support == Support::Loads)
            tensor.whyKept.clear();
    }
    applyFilterToSets(filter, gatherSchemeSets(tensors), tensors);
    return tensors;
}

} // namespace quantloupe
