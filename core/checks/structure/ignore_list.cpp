// The config's list of modules that are left unquantized, against what the files hold.

#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/layouts/layout.h"
#include "core/layouts/module_patterns.h"
#include "core/model/layer_names.h"
#include "core/model/module_names.h"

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

std::vector<std::string> ignoreEntries(const ComponentView& view)
{
    std::vector<std::string> entries;
    for (const char* key : {"ignored_layers", "modules_to_not_convert", "llm_int8_skip_modules", "exclude"})
        appendStrings(configMember(view.settings, key), entries);
    // In such a mix, these list the layers that stay in FP8.
    if (!mixesModelOptWithFp8(view.config)) {
        for (const char* key : {"ignore", "exclude_modules"})
            appendStrings(configMember(view.settings, key), entries);
    }
    if (const Config& dynamic = configMember(view.settings, "dynamic"); dynamic.is_object()) {
        for (const auto& [key, value] : dynamic.get_ref<const Config::object_t&>()) {
            if (key.starts_with("-:"))
                entries.push_back("re:" + key.substr(2));
        }
    }
    return entries;
}

std::vector<std::string> targetEntries(const ComponentView& view)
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

/// Entries that no file could confirm, or that tools write for every model alike.
bool needsNoWeights(const ComponentView& view, std::string_view entry)
{
    return mayNameNoTensor(entry) ||
           (view.declared == Convention::Bitsandbytes && !namesModuleInLayers(entry));
}

class IgnoreListCheck {
public:
    IgnoreListCheck(const ComponentView& view, std::vector<Finding>& findings)
        : m_view(view), m_findings(findings), m_isCompressed(view.declared == Convention::CompressedTensors),
          m_ignored(view.declared, ignoreEntries(view)),
          m_targets(Convention::CompressedTensors, targetEntries(view))
    {
    }

    void run()
    {
        // Such a model is saved before compression, or only its cache is quantized.
        const bool expectsCodes =
            m_view.hasQuantizedWeights() || !(m_isCompressed || m_view.declared == Convention::ModelOpt);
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
        const auto isLinear = [](const Tensor* tensor) { return tensor->info().role.isLinearLayer(); };
        if (!m_view.component.isPartial && std::ranges::any_of(m_view.tensors, isLinear))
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
        m_findings.push_back({FindingCode::IgnoredButQuantized, Severity::Warning, info.name,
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
               configMember(m_view.settings, "quantized_layers").is_null() && !tensor.info().role.isInTower;
    }

    bool quantizesHead() const
    {
        if (m_view.model.tiesEmbeddings == true)
            return false;
        // In transformers, a list of these methods replaces the default one, which has the head.
        const auto replacesDefault = [&](const char* key) {
            return !configMember(m_view.settings, key).empty();
        };
        return m_isCompressed ||
               (m_view.declared == Convention::Bitsandbytes && replacesDefault("llm_int8_skip_modules")) ||
               (m_view.declaresAnyOf({Convention::Fp8, Convention::Fbgemm}) &&
                replacesDefault("modules_to_not_convert"));
    }

    /// No router is a linear layer in transformers 5, so an FP8 config that lists nothing need not list them.
    bool quantizesRouters() const
    {
        const bool mayListRouters =
            !m_ignored.entries().empty() || (m_view.declared != Convention::Fp8 && m_view.model.experts > 0);
        return mayListRouters && !m_view.declaresAnyOf({Convention::Gptq, Convention::GptOss}) &&
               !m_view.model.hasCustomRouter && std::ranges::none_of(m_ignored.entries(), namesRouterClass);
    }

    bool hasRouterParameters(const TensorInfo& router) const
    {
        return std::ranges::any_of(routerParameterNames(router.name), [&](const std::string& name) {
            return m_view.component.find(name) != nullptr;
        });
    }

    bool isConverted(const TensorInfo& info) const
    {
        const TensorRole& role = info.role;
        switch (role.kind) {
        case TensorKind::Linear:
            // An unusual matrix may be a parameter of a module that no method converts.
            return role.isModuleWeight && role.isUsualProjection && !info.inputsFirst &&
                   m_view.declared != Convention::GptOss && (m_isCompressed || !role.isHeldInF32);
        case TensorKind::Experts:
            return role.isTransformersStack &&
                   m_view.declaresAnyOf({Convention::Fp8, Convention::Fbgemm, Convention::GptOss});
        case TensorKind::Router:
            return role.isModuleWeight && m_quantizesRouters && !hasRouterParameters(info);
        case TensorKind::Head:
            return role.isModuleWeight && role.isInHeadModule && quantizesHead();
        default:
            return false;
        }
    }

    bool wouldBeQuantized(const Tensor& tensor)
    {
        return !std::ranges::binary_search(m_ignored.entries(), "Linear") && isConverted(tensor.info()) &&
               isTargeted(tensor) && !m_view.model.isInPredictionLayer(tensor.info().role);
    }

    void reportUnlisted(const TensorInfo& info)
    {
        m_findings.push_back({FindingCode::NotIgnored, Severity::Warning, info.name,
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
            {FindingCode::UnusedIgnore, Severity::Warning, std::nullopt,
             fmt::format("The config's list of unquantized modules has {} matching no module: {}{}.",
                         countText(count, "pattern"), fmt::join(named, ", "),
                         count > named.size() ? " and more" : ""),
             "a module for each pattern", fmt::format("none for {}", named.front())});
    }

    const ComponentView& m_view;
    std::vector<Finding>& m_findings;
    bool m_isCompressed;
    ModulePatterns m_ignored;
    ModulePatterns m_targets;
    bool m_quantizesRouters = quantizesRouters();
};

} // namespace

void checkIgnoreList(const ComponentView& view, std::vector<Finding>& findings)
{
    // A config's lists are in transformers' names, which a file in Mistral's does not have.
    const auto isMistrals = [](const Tensor* tensor) {
        return tensor->info().encoding.convention == Convention::Mistral;
    };
    if (!view.declaresAnyOf({Convention::None, Convention::Unread, Convention::Mlx, Convention::AutoRound,
                             Convention::Torchao}) &&
        std::ranges::none_of(view.tensors, isMistrals))
        IgnoreListCheck(view, findings).run();
}

} // namespace quantloupe
