#include "core/report/plan_recipe.h"

#include "core/base/error.h"
#include "core/model/module_names.h"
#include "core/writing/layouts/module_lists.h"
#include "core/writing/layouts/rows.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

struct RecipeGroup {
    std::string scheme;
    std::vector<std::string> modules;
};

/// In the order of their first tensors.
std::vector<RecipeGroup> gatherRecipeGroups(const Plan& plan)
{
    std::vector<RecipeGroup> groups;
    for (const PlannedTensor& tensor : plan.tensors) {
        auto group = std::ranges::find(groups, tensor.scheme, &RecipeGroup::scheme);
        if (group == groups.end())
            group = groups.insert(group, {tensor.scheme});
        const std::string_view module = expertsModuleOf(tensor.name).value_or(moduleOfWeight(tensor.name));
        if (group->modules.empty() || group->modules.back() != module)
            group->modules.emplace_back(module);
    }
    return groups;
}

/// fmt's escapes are all YAML's too.
std::string yamlPatterns(std::span<const std::string> modules, int indent)
{
    std::string text;
    for (const std::string& pattern : patternsOfModules(modules))
        text += fmt::format("{:{}}- {:?}\n", "", indent, pattern);
    return text;
}

std::string yamlGroup(const RecipeGroup& group, int number)
{
    const Scheme scheme = parseScheme(group.scheme);
    if (const std::string cause = compressedTensorsOutputLayout().refuseScheme(scheme); !cause.empty())
        throw usageError("llm-compressor writes compressed-tensors, which cannot hold {}: {}.", scheme.text,
                         cause);
    Config weights = describeConfigGroup(scheme)["weights"];
    if (scheme.recipe.searches)
        weights["observer"] = "mse";

    std::string text = fmt::format("        group_{}:\n          weights:\n", number);
    for (const auto& [key, value] : weights.items())
        text += fmt::format("            {}: {}\n", key, value.dump());
    return text + "          targets:\n" + yamlPatterns(group.modules, 12);
}

} // namespace

void writeLlmCompressorRecipe(const Plan& plan, const TextSink& sink)
{
    std::string kept;
    std::string groups;
    int number = 0;
    for (const RecipeGroup& group : gatherRecipeGroups(plan)) {
        if (group.scheme == keepScheme)
            kept = yamlPatterns(group.modules, 8);
        else
            groups += yamlGroup(group, number++);
    }
    if (groups.empty())
        throw usageError("The plan keeps every tensor, so there is no recipe to write.");
    sink("# For llm-compressor: oneshot(model=..., dataset=..., recipe=THIS_FILE)\n"
         "quant_stage:\n  quant_modifiers:\n    GPTQModifier:\n      ignore:\n        - \"lm_head\"\n" +
         kept + "      config_groups:\n" + groups);
}

} // namespace quantloupe
