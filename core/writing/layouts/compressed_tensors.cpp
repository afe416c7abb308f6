// compressed-tensors, for weights alone, except that FP8 experts declare dynamic activations. INT8 is packed
// like the other integers, as vLLM takes `int-quantized` only together with quantized activations.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/loader_facts.h"
#include "core/model/module_names.h"
#include "core/writing/layouts/module_lists.h"
#include "core/writing/layouts/rows.h"

#include <nlohmann/json.hpp>

#include <array>
#include <bit>

namespace quantloupe {
namespace {

/// The first release known to pack fields across words. Readers tell the packing by it.
constexpr std::string_view compressedTensorsVersion = "0.21.0";

bool isNvfp4Scheme(const Scheme& scheme)
{
    return scheme.recipe.rule == ScaleRule::Nvfp4;
}

bool isIntegerScheme(const Scheme& scheme)
{
    return scheme.recipe.coding == Coding::Integer;
}

bool hasZeroPoints(const Scheme& scheme)
{
    return scheme.recipe.rule == ScaleRule::Asymmetric;
}

std::string refuseCompressedScheme(const Scheme& scheme)
{
    if (scheme.recipe.rule == ScaleRule::Unscaled)
        return "every weight has a scale there";
    if (isIntegerScheme(scheme))
        return isByBlock(scheme) ? "its loaders take no integers in blocks" : "";
    if (scaledFp8TypeOf(scheme) == DType::F8E4M3)
        return isByGroup(scheme) ? "vLLM takes no FP8 in groups" : "";
    return isNvfp4Scheme(scheme) ? "" : "such codes or scales are not written there";
}

std::string refuseCompressedTensor(const TensorInfo& tensor, const Scheme& scheme)
{
    const Extent matrix = tensor.storedExtent();
    const Extent tile = scheme.tile;
    if (isByGroup(scheme) && matrix.cols % tile.cols != 0)
        return fmt::format("groups of {} do not divide its {} columns", tile.cols, matrix.cols);
    if (!isByBlock(scheme))
        return {};
    if (matrix.rows % tile.rows != 0 || matrix.cols % tile.cols != 0)
        return fmt::format("{} is not made of whole blocks of {}x{}", shapeText(tensor.shape), tile.rows,
                           tile.cols);
    return matrix.cols == tile.cols ? "older loaders take a single column of blocks for channels" : "";
}

std::vector<OutputArray> compressedArrays(const TensorInfo& tensor, const Scheme& scheme)
{
    using enum OutputArray::Content;
    const auto [rows, cols] = tensor.storedExtent();
    const Shape grid = isByTensor(scheme) ? Shape{1} : scaleGridOf(tensor, scheme);
    if (isNvfp4Scheme(scheme)) {
        return {arrayBeside(tensor, "_packed", DType::U8, {rows, cols / 2}, CodesInNibbles),
                arrayBeside(tensor, "_scale", DType::F8E4M3, grid, ScalesOverGlobal),
                arrayBeside(tensor, "_global_scale", DType::F32, {1}, InverseGlobalScale)};
    }
    const OutputArray scales = arrayBeside(tensor, "_scale", scaleTypeOf(scheme), grid, Scales);
    if (!isIntegerScheme(scheme))
        return {arrayBeside(tensor, "", DType::F8E4M3, tensor.shape, Codes), scales};

    const auto words = [&](std::int64_t fields) { return ceilDiv(fields * scheme.recipe.bits, 32); };
    std::vector arrays{arrayBeside(tensor, "_packed", DType::I32, {rows, words(cols)}, CodesInWords), scales,
                       arrayBeside(tensor, "_shape", DType::I64, {2}, Constant)};
    const auto shapeBytes = std::bit_cast<std::array<char, 16>>(std::array{rows, cols});
    arrays.back().constant.assign(shapeBytes.begin(), shapeBytes.end());
    if (hasZeroPoints(scheme) && isByTensor(scheme))
        arrays.push_back(arrayBeside(tensor, "_zero_point", DType::I8, grid, ZeroPoints));
    else if (hasZeroPoints(scheme))
        arrays.push_back(
            arrayBeside(tensor, "_zero_point", DType::I32, {words(rows), grid[1]}, ZeroPointsInWords));
    return arrays;
}

struct ConfigGroup {
    Config settings;
    std::vector<std::string> modules;
    bool hasExperts = false;
};

/// vLLM has no FP8 experts with 16-bit activations. Dynamic ones need no scales in the files.
Config dynamicFp8Activations(const Scheme& scheme)
{
    Config activations{{"num_bits", 8}, {"type", "float"}, {"symmetric", true}, {"dynamic", true}};
    activations["strategy"] = isByTensor(scheme) ? "tensor" : "token";
    if (isByBlock(scheme)) {
        activations["strategy"] = "group";
        activations["group_size"] = scheme.tile.cols;
    }
    return activations;
}

std::vector<ConfigGroup> gatherConfigGroups(std::span<const Assignment> assignments)
{
    std::vector<ConfigGroup> groups;
    std::map<std::pair<std::string_view, bool>, std::size_t> groupOfScheme;
    for (const Assignment& assignment : assignments) {
        if (!assignment.scheme)
            continue;
        const std::string& name = assignment.tensor->info().name;
        const std::optional<std::string_view> experts = expertsModuleOf(name);
        const auto [entry, isNew] = groupOfScheme.try_emplace({assignment.scheme->text, experts.has_value()});
        if (isNew) {
            Config settings = describeConfigGroup(*assignment.scheme);
            if (experts && scaledFp8TypeOf(*assignment.scheme))
                settings["input_activations"] = dynamicFp8Activations(*assignment.scheme);
            entry->second = std::ranges::find(groups, settings, &ConfigGroup::settings) - groups.begin();
            if (entry->second == groups.size())
                groups.push_back({.settings = std::move(settings)});
        }
        ConfigGroup& group = groups[entry->second];
        const std::string_view module = experts.value_or(moduleOfWeight(name));
        if (group.modules.empty() || group.modules.back() != module)
            group.modules.emplace_back(module);
        group.hasExperts = group.hasExperts || experts;
    }
    // transformers decodes all experts by the first group whose patterns mention any, shared ones too.
    std::ranges::stable_partition(groups, &ConfigGroup::hasExperts);
    return groups;
}

/// Whether the class `Linear` and the list of kept names say it all. They do not where loaders rename towers,
/// where a tied head has a name that no file shows, or for a quantized head, which is no `Linear` in vLLM.
bool mayTargetClass(std::span<const Assignment> assignments, const ModelDescription& model)
{
    const auto needsName = [](const Assignment& assignment) {
        return (assignment.scheme && assignment.isOptional) || assignment.tensor->info().role.isInTower;
    };
    return model.hasUsualHead && std::ranges::none_of(assignments, needsName);
}

/// Patterns find the modules under the wrappers that transformers adds. vLLM renames modules in other ways,
/// and it renames whole names likewise, but not patterns.
std::vector<std::string> targetsOfModules(std::span<const std::string> modules, const LoaderFacts& facts)
{
    std::vector<std::string> spellings;
    for (const std::string& module : modules)
        std::ranges::move(spellingsOfModule(module, facts), std::back_inserter(spellings));
    std::vector<std::string> targets = patternsOfModules(spellings);
    std::ranges::copy_if(modules, std::back_inserter(targets),
                         [](const std::string& module) { return !isExpertsModule(module); });
    return targets;
}

void declareCompressed(std::span<const Assignment> assignments, const ModelDescription& model, Config& config,
                       Metadata& /*metadata*/)
{
    std::vector<ConfigGroup> groups = gatherConfigGroups(assignments);
    if (groups.empty())
        return;
    // vLLM tries the class on a fused module before its members' names, so only the last group may target it,
    // and only if the others differ from it in no weight's scheme.
    const bool targetsClass =
        mayTargetClass(assignments, model) && std::ranges::all_of(groups, [&](const ConfigGroup& group) {
            return group.settings["weights"] == groups.back().settings["weights"];
        });
    const LoaderFacts facts = loaderFactsOf(model);
    KeptModules kept = listKeptModules(assignments, model);
    std::ranges::move(patternsOfModules(kept.experts), std::back_inserter(kept.names));
    if (!facts.plainPattern.empty() && targetsClass)
        kept.names.emplace_back(facts.plainPattern);

    Config settings{{"quant_method", "compressed-tensors"},
                    {"version", compressedTensorsVersion},
                    {"quantization_status", "compressed"},
                    {"format", groups.front().settings["format"]},
                    {"ignore", kept.names}};
    for (std::size_t index = 0; index < groups.size(); ++index) {
        Config& group = groups[index].settings;
        if (group["format"] != settings["format"])
            settings["format"] = "mixed-precision";
        group["targets"] = targetsClass && index + 1 == groups.size()
                               ? std::vector<std::string>{"Linear"}
                               : targetsOfModules(groups[index].modules, facts);
        settings["config_groups"][fmt::format("group_{}", index)] = std::move(group);
    }
    config["quantization_config"] = std::move(settings);
}

} // namespace

Config describeConfigGroup(const Scheme& scheme)
{
    Config weights{{"num_bits", scheme.recipe.bits},
                   {"type", isIntegerScheme(scheme) ? "int" : "float"},
                   {"symmetric", !hasZeroPoints(scheme)},
                   {"dynamic", false}};
    if (isByGroup(scheme)) {
        weights["strategy"] = isNvfp4Scheme(scheme) ? "tensor_group" : "group";
        weights["group_size"] = scheme.tile.cols;
    } else if (isByBlock(scheme)) {
        weights["strategy"] = "block";
        weights["block_structure"] = {scheme.tile.rows, scheme.tile.cols};
    } else {
        weights["strategy"] = isByTensor(scheme) ? "tensor" : "channel";
    }
    std::string_view format = isIntegerScheme(scheme) ? "pack-quantized" : "float-quantized";
    if (isNvfp4Scheme(scheme)) {
        format = "nvfp4-pack-quantized";
        weights["scale_dtype"] = "torch.float8_e4m3fn";
    }
    return {{"format", format}, {"weights", weights}};
}

OutputLayout compressedTensorsOutputLayout()
{
    return {.name = "compressed-tensors",
            .convention = Convention::CompressedTensors,
            .holds = "e4m3 by tensor, channel or block; int2 to int8 by tensor, channel or group; and nvfp4",
            .refuseScheme = refuseCompressedScheme,
            .refuseTensor = refuseCompressedTensor,
            .arraysOf = compressedArrays,
            .declare = declareCompressed};
}

} // namespace quantloupe
