#include "core/model/module_names.h"

#include "core/base/text.h"
#include "core/model/loader_facts.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

constexpr std::string_view weightSuffix = ".weight";

bool isClassName(std::string_view entry)
{
    return !entry.empty() && entry.front() >= 'A' && entry.front() <= 'Z' && !contains(entry, ".");
}

} // namespace

std::string modulePrefix(std::string_view name)
{
    return std::string(name.substr(0, name.rfind('.') + 1));
}

std::string_view leafName(std::string_view name)
{
    return name.substr(name.rfind('.') + 1);
}

std::string_view moduleOfWeight(std::string_view name)
{
    return name.substr(0, name.size() - (name.ends_with(weightSuffix) ? weightSuffix.size() : 0));
}

std::string weightOfModule(std::string_view module)
{
    return std::string(module).append(weightSuffix);
}

std::optional<std::string> fusedModuleOf(std::string_view name)
{
    const std::string_view module = moduleOfWeight(name);
    const std::string_view word = leafName(module);
    const auto row = std::ranges::find_if(fusions(), [&](const Fusion& fusion) {
        return fusion.isMadeByRuntimes && isListed(word, fusion.members);
    });
    // Cross-attention's queries have another input than its keys and values.
    if (row == fusions().end() || module == name || isListed(module, "*cross_attn* *encoder_attn* *attn2*"))
        return std::nullopt;
    return modulePrefix(module).append(row->whole);
}

std::optional<std::string_view> expertsModuleOf(std::string_view name)
{
    constexpr std::string_view word = ".experts.";
    const std::size_t at = name.find(word);
    return at == std::string_view::npos ? std::nullopt : std::optional(name.substr(0, at + word.size() - 1));
}

bool isExpertsModule(std::string_view module)
{
    return leafName(module) == "experts";
}

bool isInExpertsModule(std::string_view name)
{
    return contains(name, ".") && isExpertsModule(name.substr(0, name.rfind('.')));
}

std::string gateUpStackBeside(std::string_view name)
{
    return modulePrefix(name) + "gate_up_proj";
}

std::string nameForExpert(std::string_view name, std::string_view expert)
{
    constexpr std::string_view digits = "0123456789";
    std::string renamed(name);
    if (const std::size_t at = name.find_first_of(digits, name.rfind("expert")); at != std::string::npos)
        renamed.replace(at, name.find_first_not_of(digits, at) - at, expert);
    return renamed;
}

std::vector<std::string> namesInLoaders(std::string_view name)
{
    constexpr auto renamings = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"language_model.model.", "model.language_model."},
        {"model.language_model.", "language_model.model."},
        {"model.language_model.", "model."},
        {"model.layers.", "model.language_model.layers."},
        {"language_model.", ""},
        {"block_sparse_moe", "mlp"},
        {"input_linear", "experts.gate_up_proj"},
        {"attn.qkv", "attn.qkv_proj"},
        {"vision_model.", ""},
        {"model.", ""},
    });
    const std::string module(moduleOfWeight(name));
    std::vector<std::string> names = spellingsInAnyFamily(module);
    names.push_back("model." + module);
    for (const auto& [from, to] : renamings) {
        if (const std::size_t at = module.find(from); at != std::string::npos)
            names.push_back(std::string(module).replace(at, from.size(), to));
    }
    if (std::optional<std::string> fused = fusedModuleOf(name))
        names.push_back(std::move(*fused));
    return names;
}

std::string_view withoutModelWrappers(std::string_view module)
{
    while (isListed(module, "model.* language_model.*"))
        module.remove_prefix(module.find('.') + 1);
    return module;
}

bool mayNameNoTensor(std::string_view entry)
{
    // vLLM fuses the last two from the projections of Qwen's linear attention.
    return isClassName(entry) || isListed(entry, words::predictionLayers) ||
           isListed(entry, "*lm_head* *output_layer* *rotary* *act_fn* *activation* *dropout* *.in_proj_ba "
                           "*.in_proj_qkvz proj_out decoder cls.predictions.decoder");
}

bool namesRouterClass(std::string_view entry)
{
    return isClassName(entry) && isListed(entry, "*Router* *Gate*");
}

bool namesModuleInLayers(std::string_view entry)
{
    return contains(entry, "layers.");
}

} // namespace quantloupe
