#include "core/planning/targets.h"

#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"
#include "core/writing/layouts/rows.h"

#include <array>

namespace quantloupe {
namespace {

/// Each also takes the scale's type. Groups of 32 and 64 serve the widths that 128 does not divide. At 8 bits
/// a search gains too little to pay for its time.
constexpr auto defaultIntegerCandidates = std::to_array<std::string_view>({
    "int3:group64:asym:search",
    "int4:group128:full:search",
    "int4:group128:asym:search",
    "int4:group64:full:search",
    "int4:group64:asym:search",
    "int4:group32:full:search",
    "int4:group32:asym:search",
    "int5:group64:asym:search",
    "int6:group64:asym",
    "int8:channel",
    "int8:group64",
});

/// Marlin is the kernel that every supported NVIDIA GPU has.
bool vllmAccepts(const Scheme& scheme, const OutputLayout& layout, bool forExperts)
{
    if (layout.convention != Convention::CompressedTensors)
        return layout.convention == Convention::Fp8;
    const Recipe& recipe = scheme.recipe;
    // Its experts have no weight-only FP8.
    if (recipe.coding != Coding::Integer)
        return recipe.rule == ScaleRule::Nvfp4 || !forExperts;
    const std::int64_t group = scheme.tile.cols;
    if (isByChannel(scheme) ? forExperts : group != 32 && group != 64 && group != 128)
        return false;
    if (recipe.rule == ScaleRule::Asymmetric)
        return recipe.bits == 4 && !forExperts;
    return recipe.bits == 4 || recipe.bits == 8;
}

/// It merges the experts of compressed-tensors without regard to zero points, global scales or blocks.
bool transformersAccepts(const Scheme& scheme, const OutputLayout& layout, bool forExperts)
{
    if (layout.convention != Convention::CompressedTensors)
        return layout.convention == Convention::Fp8;
    const ScaleRule rule = scheme.recipe.rule;
    return !forExperts || (rule != ScaleRule::Asymmetric && rule != ScaleRule::Nvfp4 && !isByBlock(scheme));
}

constexpr auto targetRows = std::to_array<PlanTarget>({
    {"", "", "", false, [](const Scheme&, const OutputLayout&, bool) { return true; }},
    {"vllm", "vLLM",
     "int4 (asym too) and int8 by channel or in groups of 32, 64 or 128; e4m3 by tensor, channel or block; "
     "and nvfp4, in the layouts compressed-tensors and fp8",
     false, vllmAccepts},
    {"transformers", "transformers", "the layouts compressed-tensors and fp8", true, transformersAccepts},
});

const PlanTarget& findPlanTarget(std::string_view name)
{
    const auto* target = std::ranges::find(targetRows, lowercase(trimmed(name)), &PlanTarget::name);
    if (target == targetRows.end()) {
        throw usageError("The target is {}, not \"{}\".",
                         listOf(planTargets(), &PlanTarget::name, ", ", " or "), excerpt(name));
    }
    return *target;
}

std::vector<Scheme> defaultCandidates(const PlanTarget& target, const OutputLayout& layout,
                                      std::string_view modelDtype)
{
    std::vector<Scheme> schemes;
    const auto offer = [&](std::string_view text) {
        Scheme scheme = parseScheme(text);
        if (layout.refuseScheme(scheme).empty() && target.accepts(scheme, layout, false))
            schemes.push_back(std::move(scheme));
    };
    // Loaders convert scales to the model's type, so any other would be rounded twice.
    for (const std::string_view text : defaultIntegerCandidates)
        offer(fmt::format("{}:scale={}", text, modelDtype == "F16" ? "f16" : "bf16"));
    for (const std::string_view text : {"fp8", "e4m3:tensor"}) {
        if (schemes.empty())
            offer(text);
    }
    if (schemes.empty())
        throw usageError("{} does not load the layout {}; it loads {}.", target.name, layout.name,
                         target.loads);
    return schemes;
}

} // namespace

std::span<const PlanTarget> planTargets()
{
    return std::span(targetRows).subspan(1);
}

PlanCandidates chooseCandidates(std::vector<Scheme> schemes, std::string_view target, std::string_view layout,
                                std::string_view modelDtype)
{
    PlanCandidates candidates{&findPlanTarget(target)};
    candidates.layout = &chooseOutputLayout(layout, schemes);
    for (const Scheme& scheme : schemes) {
        if (!candidates.target->accepts(scheme, *candidates.layout, false)) {
            throw usageError("{} does not load {} in the layout {}; it loads {}.", candidates.target->name,
                             scheme.text, candidates.layout->name, candidates.target->loads);
        }
    }
    candidates.schemes = schemes.empty()
                             ? defaultCandidates(*candidates.target, *candidates.layout, modelDtype)
                             : std::move(schemes);
    return candidates;
}

} // namespace quantloupe
