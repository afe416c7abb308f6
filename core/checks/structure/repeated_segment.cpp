#include "core/base/text.h"
#include "core/checks/structure/part_view.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Sound models have `attention.attention`, `conv.conv` and the like, so twice is a fault only in some words.
bool neverNestsInItself(std::string_view segment)
{
    return segment.ends_with("_proj") ||
           isAmong(segment, {"language_model", "diffusion_model", "self_attn", "experts", "embed_tokens",
                             "lm_head", "weight", "_orig_mod"});
}

/// Empty if there is none.
std::string_view repeatedSegment(std::string_view name, bool hasOneModelLevel, bool isStockModel)
{
    if ((hasOneModelLevel && name.starts_with("model.model.")) ||
        (isStockModel && name.starts_with("model.model.layers.")))
        return "model";
    // PEFT wraps a model in two more modules.
    const std::vector<std::string_view> segments =
        split(name.substr(name.starts_with("base_model.model.") ? 17 : 0), '.');
    for (std::size_t index = 1; index < segments.size(); ++index) {
        const std::string_view segment = segments[index];
        if (segment != segments[index - 1] || layerNumber(segment))
            continue;
        const bool isThird = index > 1 && segment == segments[index - 2];
        if (neverNestsInItself(segment) || (hasOneModelLevel && name.starts_with("model.layers.")) ||
            (isThird && (segment != "model" || hasOneModelLevel)))
            return segment;
    }
    return {};
}

} // namespace

void checkRepeatedSegments(const PartView& view, std::vector<Finding>& findings)
{
    const std::string type = configString(view.config, "model_type");
    const bool hasOneModelLevel = std::ranges::any_of(
        std::array{"llama", "qwen", "mistral", "mixtral", "gemma", "deepseek_v3", "phi3", "glm4", "gpt_oss"},
        [&](const char* family) { return type.starts_with(family); });
    // A model with code of its own may wrap another, and so may a state dict with no config.
    const bool isStockModel = !view.config.empty() && !view.config.contains("auto_map");
    for (const Tensor* tensor : view.tensors) {
        const std::string_view segment =
            repeatedSegment(view.localName(*tensor), hasOneModelLevel, isStockModel);
        if (segment.empty())
            continue;
        const std::string& name = tensor->info().name;
        findings.push_back({"repeated-segment", Severity::Warning, name,
                            fmt::format("{} repeats \"{}\", so loaders will not find it.", name, segment),
                            std::string(segment), fmt::format("{0}.{0}", segment)});
    }
}

} // namespace quantloupe
