#include "core/base/text.h"
#include "core/checks/structure/part_view.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

bool isStorageDeclared(const PartView& view, const std::string& layout, bool hasComfyMarker)
{
    // These are only ever recognized by their own headers or markers.
    if (layout.starts_with("gguf") || isAmong(layout, {"comfyui-fp8", "comfyui-nvfp4"}))
        return true;
    if (layout == "comfyui-scaled-fp8")
        return hasComfyMarker;
    if (layout.starts_with("fp8") && isAmong(view.method, {"gptq", "awq", "bitsandbytes"}))
        return false;
    // Loaders of single files read bitsandbytes' quant_state, and those of DeepSeek and OpenAI their own
    // names.
    const bool isForTransformers = view.config.contains("model_type");
    if (layout.starts_with("bnb") || layout.starts_with("deepseek") || layout.starts_with("gpt-oss"))
        return !view.settings.is_null() || !isForTransformers;
    return layout.starts_with("mlx") ? !view.settings.is_null() : !view.method.empty();
}

} // namespace

void checkStorageIsDeclared(const PartView& view, std::vector<Finding>& findings)
{
    if (view.part.isPartial && view.config.empty())
        return;
    const bool hasMarker = std::ranges::any_of(
        view.part.arrays, [](const StoredTensor& array) { return array.name.ends_with("scaled_fp8"); });
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (tensor->planes() == nullptr || isStorageDeclared(view, info.layout, hasMarker))
            continue;
        findings.push_back({"undeclared-storage", Severity::Warning, info.name,
                            fmt::format("{} is stored as {}, which no config or marker declares, so loaders "
                                        "will take its codes for values or refuse them.",
                                        info.name, info.layout),
                            "a declaration of " + info.layout, view.method.empty() ? "none" : view.method});
    }
}

} // namespace quantloupe
