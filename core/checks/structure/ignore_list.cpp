// The config's list of modules that are left unquantized, against what the files hold.

#include "core/base/text.h"
#include "core/checks/structure/module_patterns.h"
#include "core/checks/structure/part_view.h"
#include "core/layouts/settings.h"
#include "core/results/tensor_place.h"
#include "core/results/weight_kind.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

using PatternMatch = ModulePatterns::Match;

void appendStrings(const Config& list, std::vector<std::string>& strings)
{
    for (const Config& item : list) {
        if (item.is_string() && !item.get_ref<const std::string&>().empty())
            strings.push_back(item);
    }
}

std::vector<std::string> ignoreEntries(const PartView& view)
{
    std::vector<std::string> entries;
    for (const char* key :
         {"ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules", "llm_int8_skip_modules"})
        appendStrings(configMember(view.settings, key), entries);
    if (const Config& dynamic = configMember(view.settings, "dynamic"); dynamic.is_object()) {
        for (const auto& [key, value] : dynamic.get_ref<const Config::object_t&>()) {
            if (key.starts_with("-:"))
                entries.push_back("re:" + key.substr(2));
        }
    }
    return entries;
}

std::vector<std::string> targetEntries(const PartView& view)
{
    std::vector<std::string> entries;
    for (const Config& group : configMember(view.settings, "config_groups")) {
        if (group.is_array())
            appendStrings(group, entries); // Under the name of a preset.
        else if (configMember(group, "weights").is_object())
            appendStrings(configMember(group, "targets"), entries);
    }
    return entries;
}

/// Configs name modules as they were in memory, which transformers and vLLM rename and fuse on loading.
std::vector<std::string> namesInLoaders(std::string_view name)
{
    constexpr auto renamings = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"language_model.model.", "model.language_model."},
        {"model.language_model.", "language_model.model."},
        {"model.language_model.", "model."},
        {"model.layers.", "model.language_model.layers."},
        {"language_model.", ""},
        {"block_sparse_moe", "mlp"},
        {"attn.qkv", "attn.qkv_proj"},
        {"vision_model.", ""},
        {"model.", ""},
    });
    const std::string module(moduleOfWeight(name));
    std::vector<std::string> names{module, "model." + module};
    for (const auto& [from, to] : renamings) {
        if (const std::size_t at = module.find(from); at != std::string::npos)
            names.push_back(std::string(module).replace(at, from.size(), to));
    }
    if (std::optional<std::string> fused = fusedModuleOf(name))
        names.push_back(std::move(*fused));
    return names;
}

bool isClassName(std::string_view entry)
{
    return entry.front() >= 'A' && entry.front() <= 'Z' && !contains(entry, ".");
}

/// Entries that no file could confirm, or that tools write for every model alike.
bool needsNoWeights(const PartView& view, std::string_view entry)
{
    constexpr std::array weightless{"lm_head", "output_layer", "rotary", "act_fn", "activation", "dropout"};
    // vLLM fuses these from the projections of Qwen's linear attention.
    const bool isFusedOnLoading = entry.ends_with(".in_proj_ba") || entry.ends_with(".in_proj_qkvz");
    return isClassName(entry) || isNamedAsPredictionLayer(entry) || isFusedOnLoading ||
           std::ranges::any_of(weightless, [&](const char* word) { return contains(entry, word); }) ||
           (view.method == "bitsandbytes" && !contains(entry, "layers."));
}

class IgnoreListCheck {
public:
    IgnoreListCheck(const PartView& view, std::vector<Finding>& findings)
        : m_view(view), m_findings(findings), m_isCompressed(view.method == "compressed-tensors"),
          m_ignored(view.method, ignoreEntries(view)), m_targets("compressed-tensors", targetEntries(view))
    {
    }

    void run()
    {
        // Such a model is saved before compression, or only its cache is quantized.
        const bool expectsCodes =
            m_view.hasQuantizedWeights() || !(m_isCompressed || m_view.method == "modelopt");
        std::vector<const Tensor*> unlisted;
        for (const Tensor* tensor : m_view.tensors) {
            if (tensor->info().quantized)
                checkQuantized(*tensor);
            else if (!isListed(m_ignored, *tensor) && expectsCodes && wouldBeQuantized(*tensor))
                unlisted.push_back(tensor);
        }
        if (m_ignored.isUnderstood())
            std::ranges::for_each(unlisted, [&](const Tensor* tensor) { reportUnlisted(tensor->info()); });
        // A file of experts alone is an excerpt of its model.
        const auto isLinear = [](const Tensor* tensor) {
            return kindOfWeight(tensor->info().name, tensor->info().shape) == WeightKind::Linear;
        };
        if (!m_view.part.isPartial && std::ranges::any_of(m_view.tensors, isLinear))
            reportUnusedEntries();
    }

private:
    bool isListed(ModulePatterns& patterns, const Tensor& tensor) const
    {
        if (patterns.entries().empty())
            return false;
        // Every name is tried, so that each entry that applies counts as used.
        const std::string_view name = m_view.localName(tensor);
        bool listed = patterns.match(name).match != PatternMatch::None && !m_isCompressed;
        for (const std::string& module : namesInLoaders(name))
            listed = patterns.match(module).match != PatternMatch::None || listed;
        return listed;
    }

    void checkQuantized(const Tensor& tensor)
    {
        const auto [match, entry] = m_ignored.match(moduleOfWeight(m_view.localName(tensor)));
        if (match != PatternMatch::AsDocumented || tensor.info().shape.size() < 2)
            return;
        const TensorInfo& info = tensor.info();
        m_findings.push_back({"ignored-but-quantized", Severity::Warning, info.name,
                              fmt::format("{} is quantized ({}), but the config's entry \"{}\" tells loaders "
                                          "to take it for unquantized.",
                                          info.name, info.layout, excerpt(m_ignored.entries()[entry])),
                              "unquantized", info.layout});
    }

    bool isTargeted(const Tensor& tensor)
    {
        if (m_isCompressed)
            return std::ranges::binary_search(m_targets.entries(), "Linear") || isListed(m_targets, tensor);
        // These list what is quantized, and not what is left.
        return configMember(m_view.settings, "modules_in_block_to_quantize").is_null() &&
               configMember(m_view.settings, "quantized_layers").is_null() &&
               !isInTower(m_view.localName(tensor));
    }

    bool quantizesHead() const
    {
        if (m_view.tiesEmbeddings() == true)
            return false;
        // In transformers, a list of these methods replaces the default one, which has the head.
        const auto replacesDefault = [&](const char* key) {
            return !configMember(m_view.settings, key).empty();
        };
        return m_isCompressed ||
               (m_view.method == "bitsandbytes" && replacesDefault("llm_int8_skip_modules")) ||
               (contains(m_view.method, "fp8") && replacesDefault("modules_to_not_convert"));
    }

    /// DeepSeek's router and those made after it are no linear layers. Nor is any in transformers 5, so an
    /// FP8 config that lists nothing is not held to list them.
    bool quantizesRouters() const
    {
        const auto namesRouter = [](const std::string& entry) {
            return isClassName(entry) && (contains(entry, "Router") || contains(entry, "Gate"));
        };
        const bool mayListRouters =
            !m_ignored.entries().empty() ||
            (m_view.method != "fp8" && declaredCount(m_view.config, {"num_experts", "num_local_experts"}));
        return mayListRouters && !isAmong(m_view.method, {"gptq", "mxfp4"}) &&
               !declaredCount(m_view.config, {"n_routed_experts"}) &&
               !declaredCount(m_view.config, {"n_group"}) &&
               configString(m_view.config, "model_type") != "gpt_oss" &&
               std::ranges::none_of(m_ignored.entries(), namesRouter);
    }

    /// Other matrices may be parameters of modules that no method converts.
    static bool isUsualProjection(std::string_view name)
    {
        const std::string role = placeOf(name).role;
        const std::size_t cut = role.rfind(' ') + 1;
        return isAmong(role.substr(0, cut), {"", "expert ", "shared ", "cross "}) &&
               isAmong(role.substr(cut), {"q", "k", "v", "o", "qkv", "q_a", "q_b", "kv_a", "kv_b", "gate",
                                          "up", "gate_up", "down", "w1", "w2", "w3"});
    }

    bool isConverted(const TensorInfo& info, std::string_view name) const
    {
        switch (kindOfWeight(name, info.shape)) {
        case WeightKind::Linear:
            return m_view.method != "mxfp4" && !info.inputsFirst && isUsualProjection(name);
        case WeightKind::Experts:
            return isAmong(m_view.method, {"fp8", "fbgemm_fp8", "mxfp4"}) && name.ends_with("_proj");
        case WeightKind::Router:
            return m_quantizesRouters;
        case WeightKind::Head:
            return name.ends_with("lm_head.weight") && quantizesHead();
        default:
            return false;
        }
    }

    bool wouldBeQuantized(const Tensor& tensor)
    {
        return !std::ranges::binary_search(m_ignored.entries(), "Linear") &&
               isConverted(tensor.info(), m_view.localName(tensor)) && isTargeted(tensor) &&
               !m_view.isInPredictionLayer(tensor);
    }

    void reportUnlisted(const TensorInfo& info)
    {
        m_findings.push_back({"not-ignored", Severity::Warning, info.name,
                              fmt::format("{} is {}, but the config does not list it as left out, so loaders "
                                          "will expect {} codes and scales.",
                                          info.name, info.dtype, m_view.method),
                              "quantized or ignored", info.dtype});
    }

    void reportUnusedEntries()
    {
        const auto isUnused = [&](std::size_t entry) {
            return !m_ignored.mayBeUsed(entry) && !needsNoWeights(m_view, m_ignored.entries()[entry]);
        };
        std::vector<std::string> named;
        std::size_t count = 0;
        for (std::size_t entry = 0; entry < m_ignored.entries().size(); ++entry) {
            if (isUnused(entry) && ++count <= 5)
                named.push_back('"' + excerpt(m_ignored.entries()[entry]) + '"');
        }
        if (count == 0)
            return;
        m_findings.push_back(
            {"unused-ignore", Severity::Warning, std::nullopt,
             fmt::format("The config's list of unquantized modules has {} matching no module: {}{}.",
                         countText(count, "pattern"), fmt::join(named, ", "),
                         count > named.size() ? " and more" : ""),
             "a module for each pattern", fmt::format("none for {}", named.front())});
    }

    const PartView& m_view;
    std::vector<Finding>& m_findings;
    bool m_isCompressed;
    ModulePatterns m_ignored;
    ModulePatterns m_targets;
    bool m_quantizesRouters = quantizesRouters();
};

} // namespace

void checkIgnoreList(const PartView& view, std::vector<Finding>& findings)
{
    if (isAmong(view.method, {"fp8", "fbgemm_fp8", "mxfp4", "compressed-tensors", "modelopt", "awq", "gptq",
                              "bitsandbytes"}))
        IgnoreListCheck(view, findings).run();
}

} // namespace quantloupe
