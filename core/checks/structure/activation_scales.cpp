// Scales of activations and of the KV cache: those that must be there, and their values.

#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/layouts/leftovers.h"
#include "core/layouts/readers.h"
#include "core/layouts/static_scales.h"
#include "core/model/layer_names.h"
#include "core/model/module_names.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace quantloupe {
namespace {

bool hasInputScale(const ComponentView& view, const TensorInfo& weight)
{
    return std::ranges::any_of(inputScaleNames(weight.name),
                               [&](const std::string& name) { return view.component.find(name) != nullptr; });
}

/// NVFP4's blocks are scaled on the fly ("local"), under a global scale that is stored.
bool isStaticScheme(const Config& scheme)
{
    return scheme.is_object() && configMember(scheme, "dynamic") != true;
}

/// Whether every group that could hold a weight of so many bits has static inputs.
bool declaresStaticInputs(const ComponentView& view, int bits)
{
    if (view.declared == Convention::Fp8)
        return lowercase(configString(view.settings, "activation_scheme")) == "static";
    if (view.declared == Convention::Quark) {
        const Config& inputs =
            configMember(configMember(view.settings, "global_quant_config"), "input_tensors");
        return configMember(inputs, "is_dynamic") == false &&
               configMember(view.settings, "layer_quant_config").empty() &&
               configMember(view.settings, "layer_type_quant_config").empty();
    }
    if (view.declared == Convention::ModelOpt &&
        !isAmong(lowercase(configString(view.settings, "quant_algo")), {"fp8", "nvfp4"}))
        return false;
    bool isStatic = view.declared == Convention::ModelOpt;
    for (const Config& group : configMember(view.settings, "config_groups")) {
        if (configMember(configMember(group, "weights"), "num_bits") != bits)
            continue;
        if (!isStaticScheme(configMember(group, "input_activations")))
            return false;
        isStatic = true;
    }
    return isStatic;
}

void addMissingActivationScale(const TensorInfo& weight, std::string_view scale, std::string_view grounds,
                               std::vector<Finding>& findings)
{
    findings.push_back({FindingCode::MissingActivationScale, Severity::Error, weight.name,
                        fmt::format("{} has no {}, though {}.", weight.name, scale, grounds),
                        std::string(scale), "none"});
}

/// The same for one projection of all the experts of a layer; "" outside the experts.
std::string expertSiblings(const TensorInfo& weight)
{
    return weight.role.expert ? nameForExpert(weight.name, "*") : "";
}

} // namespace

void checkActivationScalesPresent(const ComponentView& view, std::vector<Finding>& findings)
{
    if (view.component.isPartial)
        return;
    const bool hasAny = std::ranges::any_of(view.component.arrays, isActivationScale);
    std::map<int, bool> isStaticForBits;
    std::set<std::string> scaledSiblings;
    std::vector<const TensorInfo*> unscaled;
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (tensor->planes() == nullptr)
            continue;
        const int bits = tensor->planes()->codeBits();
        if (!isStaticForBits.contains(bits))
            isStaticForBits[bits] = declaresStaticInputs(view, bits);
        if (!hasAny && !isStaticForBits[bits])
            continue;
        if (hasInputScale(view, info)) {
            scaledSiblings.insert(isStaticForBits[bits] ? "" : expertSiblings(info));
        } else if (!isStaticForBits[bits]) {
            unscaled.push_back(&info);
        } else if (info.shape.size() == 2 && info.role.kind != TensorKind::Embedding) {
            const bool isGlobal =
                view.declared == Convention::CompressedTensors && info.encoding.codes == CodeType::Nvfp4;
            addMissingActivationScale(info, isGlobal ? "input_global_scale" : "input_scale",
                                      "the config declares static activations", findings);
        }
    }
    scaledSiblings.erase("");
    for (const TensorInfo* info : unscaled) {
        if (!scaledSiblings.empty() && scaledSiblings.contains(expertSiblings(*info)))
            addMissingActivationScale(*info, "input_scale", "other experts of its layer have one", findings);
    }
}

void checkCacheScalesPresent(const ComponentView& view, std::vector<Finding>& findings)
{
    const Config& scheme = configMember(view.settings, "kv_cache_scheme");
    bool isDeclared = scheme == "static" || isStaticScheme(scheme);
    if (view.declared == Convention::ModelOpt) {
        // It also exports caches with no scales, so one is missing only where other layers have theirs.
        isDeclared = std::ranges::any_of(view.component.arrays, isKeyCacheScale);
    }
    if (!isDeclared || view.component.isPartial)
        return;
    const bool hasCodes = view.hasQuantizedWeights();
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.quantized != hasCodes || info.role.isInTower || view.model.isInPredictionLayer(info.role))
            continue;
        const std::vector<std::string> names = cacheScaleNames(info.name);
        const auto isThere = [&](const std::string& name) { return view.component.find(name) != nullptr; };
        if (!names.empty() && std::ranges::none_of(names, isThere)) {
            const std::string scale(leafName(names.front()));
            findings.push_back(
                {FindingCode::MissingCacheScale, Severity::Error, info.name,
                 fmt::format("{} has no {}, though the KV cache is declared to have static scales.",
                             info.name, scale),
                 scale, "none"});
        }
    }
}

void checkActivationScaleValues(const ComponentView& view, std::vector<Finding>& findings)
{
    const auto isUnusable = [](float value) { return value == 0 || !std::isfinite(value); };
    const bool readsNoInputScales = lowercase(configString(view.settings, "activation_scheme")) == "dynamic";
    for (const StoredTensor& array : view.component.arrays) {
        const std::string_view leaf = leafName(array.name);
        // One that is a tensor of its own is a parameter of an unquantized model.
        if (!(leaf.ends_with("_scale") || isAmong(leaf, {"scale_input", "qscale_act"})) ||
            !isActivationScale(array) || (readsNoInputScales && contains(leaf, "input")) ||
            view.checkpoint.find(array.name) != nullptr)
            continue;
        const std::vector<float> values = readSmallArray(array);
        const auto first = std::ranges::find_if(values, isUnusable);
        if (first == values.end())
            continue;
        const std::string weight = modulePrefix(array.name) + "weight";
        const std::string where =
            values.size() == 1 ? ""
                               : fmt::format(" at index {} ({} of {} are unusable)", first - values.begin(),
                                             std::ranges::count_if(values, isUnusable), values.size());
        findings.push_back(
            {FindingCode::BadActivationScale, Severity::Error,
             view.checkpoint.find(weight) != nullptr ? weight : array.name,
             fmt::format("{} is {}{}, and activations are divided by it.", array.name, *first, where),
             "finite and not 0", fmt::format("{}", *first)});
    }
}

} // namespace quantloupe
