#include "core/layouts/leftovers.h"

#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// A float weight that still has its scale was upcast without it, or scaled twice: nobody can tell.
void addOrphanScale(Assembly& assembly, const StoredTensor& scale)
{
    assembly.take(scale);
    if (const StoredTensor* weight = assembly.find(scale.name.substr(0, scale.name.rfind("_scale")))) {
        assembly.take(*weight);
        assembly.addUnreadable(assembly.describe(*weight), FindingCode::OrphanScale,
                               fmt::format("it is {} and not FP8, yet it has the scale {}",
                                           dtypeName(weight->dtype), scale.name),
                               {"FP8 codes", std::string(dtypeName(weight->dtype))});
    } else if (!assembly.isLoneShard()) {
        assembly.addFinding({FindingCode::OrphanScale, Severity::Error, scale.name,
                             fmt::format("{} is the scale of no weight.", scale.name), "a weight", "none"});
    }
}

/// What a layout in use keeps beside a weight that is not there. Models learn parameters of such names too.
bool hasLostItsWeight(const Assembly& assembly, const StoredTensor& stored)
{
    const std::string_view leaf = leafName(stored.name);
    const std::string module = modulePrefix(stored.name);
    if (leaf.ends_with("_proj_scales") || stored.name.ends_with("weight.scales")) {
        return stored.dtype == DType::U8 &&
               assembly.find(stored.name.substr(0, stored.name.rfind("scales")) + "blocks") == nullptr;
    }
    if (leaf.ends_with("_proj_scale") && isInExpertsModule(stored.name))
        return assembly.find(stored.name.substr(0, stored.name.rfind('_'))) == nullptr;
    if (assembly.find(module + "weight") != nullptr || assembly.find(module + "qweight") != nullptr)
        return false;
    if (isAmong(leaf, {"scales", "biases"}))
        return assembly.uses(Convention::Mlx) || assembly.uses(Convention::Gptq) ||
               assembly.uses(Convention::Awq);
    if (leaf == "scale")
        return stored.shape.size() == 2 && assembly.uses(Convention::DeepSeek);
    if (isAmong(leaf, {"absmax", "quant_map", "nested_absmax", "nested_quant_map"}))
        return assembly.uses(Convention::Bitsandbytes) &&
               assembly.find(module.substr(0, module.size() - 1)) == nullptr;
    return isAmong(leaf, {"weight_scale_2", "weight_global_scale", "weight_zero_point", "weight_shape",
                          "weight_g_idx", "scale_weight", "qscale_weight", "comfy_quant"});
}

/// One finding for each weight, under the first of its parts that is a scale.
void takeArraysOfLostWeights(Assembly& assembly, std::set<std::string> reportedModules)
{
    std::vector<const StoredTensor*> parts = assembly.remaining();
    std::erase_if(parts, [&](const StoredTensor* part) { return !hasLostItsWeight(assembly, *part); });
    std::ranges::stable_partition(
        parts, [](const StoredTensor* part) { return contains(leafName(part->name), "scale"); });
    for (const StoredTensor* part : parts) {
        if (reportedModules.insert(modulePrefix(part->name)).second ||
            contains(leafName(part->name), "_proj_"))
            addOrphanScale(assembly, *part);
        else
            assembly.take(*part);
    }
}

bool scalesFloatWeight(const Assembly& assembly, const StoredTensor& scale)
{
    const StoredTensor* weight =
        leafName(scale.name) == "weight_scale" ? assembly.find(modulePrefix(scale.name) + "weight") : nullptr;
    return weight != nullptr && isComputeType(weight->dtype);
}

/// A scale under any convention's name. Those that models learn are parameters like any other.
bool isNamedLikeScale(const StoredTensor& stored)
{
    const std::string_view leaf = leafName(stored.name);
    constexpr std::array learned{"logit_scale", "scale_shift", "layer_scale"};
    return contains(leaf, "scale") && !(fp8Spec(stored.dtype) && !contains(leaf, "weight")) &&
           std::ranges::none_of(learned, [&](const char* part) { return contains(leaf, part); });
}

bool couldHoldCodes(const StoredTensor& stored)
{
    const bool isIntegerWeight =
        !isFloat(stored.dtype) && (contains(stored.name, "weight") || leafName(stored.name) == "codes");
    return stored.shape.size() >= 2 && (isIntegerWeight || dtypeBits(stored.dtype) <= 8) &&
           stored.dtype != DType::Bool && stored.blocks == nullptr;
}

/// What the arrays of one quantized weight have in common. bitsandbytes puts its own under "weight.".
std::string weightFamily(std::string_view name)
{
    const std::size_t inner = name.find(".weight.");
    return inner == std::string_view::npos ? modulePrefix(name) : std::string(name.substr(0, inner + 1));
}

bool standsAlone(const StoredTensor& array)
{
    const std::string_view leaf = leafName(array.name);
    const bool servesCodes = contains(leaf, "scale") || contains(leaf, "zero") ||
                             isAmong(leaf, {"biases", "SCB"}) || contains(array.name, ".weight.");
    return array.blocks != nullptr || (isFloat(array.dtype) && dtypeBits(array.dtype) > 8 && !servesCodes);
}

} // namespace

bool isActivationScale(const StoredTensor& stored)
{
    const std::string_view leaf = leafName(stored.name);
    const std::size_t cut = leaf.find('_');
    const bool isNamed =
        (isAmong(leaf.substr(0, cut), {"input", "output", "activation", "q", "k", "v", "kv", "prob"}) &&
         isAmong(leaf.substr(cut + 1),
                 {"scale", "global_scale", "zero_point", "scale_ub", "output_scale"})) ||
        isAmong(leaf, {"scale_input", "qscale_act"}) || leaf.ends_with("_activation_scale") ||
        leaf.ends_with("_proj_input_scale");
    const Shape& shape = stored.shape;
    return isNamed && (elementCount(shape) == 1 || isInExpertsModule(stored.name) ||
                       (cut == 1 && shape.size() == 3 && shape[1] == 1 && shape[2] == 1));
}

bool isKeyCacheScale(const StoredTensor& stored)
{
    return leafName(stored.name) == "k_scale";
}

void dropStrandedArrays(std::vector<StoredTensor>& arrays, const std::set<std::string>& lost)
{
    std::set<std::string> families;
    for (const std::string& name : lost) {
        if (leafName(name) != "bias")
            families.insert(weightFamily(name));
    }
    if (!families.empty()) {
        std::erase_if(arrays, [&](const StoredTensor& array) {
            return !standsAlone(array) && families.contains(weightFamily(array.name));
        });
    }
}

void takeLeftoverScales(Assembly& assembly)
{
    const bool isQuantized = assembly.hasScaledWeights() || assembly.declared() != Convention::None;
    std::set<std::string> reportedModules;
    for (const StoredTensor* stored : assembly.remaining()) {
        const std::string& name = stored->name;
        if (!(contains(name, "scale") || contains(name, "zero_point")) || assembly.find(name) == nullptr)
            continue;
        const bool isWeightScale = name.ends_with("_scale_inv") || name.ends_with("weight_scale");
        const bool isOfAnotherShard =
            assembly.isLoneShard() && isAmong(leafName(name), {"weight_scale_2", "weight_global_scale"});
        if ((isQuantized && isActivationScale(*stored)) || isOfAnotherShard) {
            assembly.take(*stored);
        } else if (name.ends_with("weight_scale_inv") || (isQuantized && isWeightScale) ||
                   scalesFloatWeight(assembly, *stored)) {
            addOrphanScale(assembly, *stored);
            reportedModules.insert(modulePrefix(name));
        }
    }
    if (isQuantized)
        takeArraysOfLostWeights(assembly, std::move(reportedModules));
}

LayoutSign signOfUnreadLayout(std::span<const StoredTensor* const> arrays)
{
    constexpr auto layoutOfLeaf = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"bitmask", "a sparse format of compressed-tensors"},
        {"scale_packed", "the format marlin-24 of compressed-tensors"},
        {"weight_codebook", "the format lut-b of compressed-tensors"},
        {"svdquant_lora_a", "SVDQuant"},
        {"input_rotation", "Quark's format with online rotations"},
        {"deq_scale", "msModelSlim's format"},
        {"W_q", "HQQ"},
        {"q_invperm", "EXL2"},
        {"trellis", "EXL3 or QTIP"},
        {"Qidxs", "QuIP#"},
    });
    for (const StoredTensor* stored : arrays) {
        const std::string_view leaf = leafName(stored->name);
        for (const auto& [sign, layout] : layoutOfLeaf) {
            if (leaf == sign && (sign != "bitmask" || stored->dtype == DType::U8))
                return {stored, layout};
        }
    }
    return {};
}

const StoredTensor* signOfQuantization(std::span<const StoredTensor* const> arrays)
{
    std::unordered_map<std::string, const StoredTensor*> scaleOfModule;
    for (const StoredTensor* stored : arrays) {
        const std::string_view leaf = leafName(stored->name);
        if (isAmong(leaf, {"qweight", "weight_packed", "absmax", "SCB", "scale_weight", "qscale_weight",
                           "weight_scale_2", "comfy_quant"}) ||
            (leaf.ends_with("blocks") && stored->dtype == DType::U8)) {
            return stored;
        }
        if (isNamedLikeScale(*stored))
            scaleOfModule.emplace(modulePrefix(stored->name), stored);
        for (const std::string_view group : {"scale.", "scales."}) {
            if (stored->name.starts_with(group))
                scaleOfModule.emplace(modulePrefix(stored->name.substr(group.size())), stored);
        }
    }
    for (const StoredTensor* stored : arrays) {
        if (!couldHoldCodes(*stored))
            continue;
        for (const std::string& module : {modulePrefix(stored->name), stored->name + '.'}) {
            const auto scale = scaleOfModule.find(module);
            if (scale != scaleOfModule.end() && scale->second != stored)
                return scale->second;
        }
    }
    return nullptr;
}

bool holdOnlyValues(std::span<const StoredTensor* const> arrays)
{
    const auto holdsValues = [](const StoredTensor* stored) {
        if (contains(leafName(stored->name), "weight_scale"))
            return false;
        if (stored->blocks != nullptr || stored->dtype == DType::Bool)
            return true;
        if (isFloat(stored->dtype))
            return dtypeBits(stored->dtype) > 8;
        // Counters and rows of positions.
        return elementCount(stored->shape) <= 1 || stored->name.ends_with("_ids");
    };
    return std::ranges::all_of(arrays, holdsValues) && signOfQuantization(arrays) == nullptr &&
           signOfUnreadLayout(arrays).array == nullptr;
}

} // namespace quantloupe
