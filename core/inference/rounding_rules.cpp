#include "core/inference/rounding_rules.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/declared_rounding.h"
#include "core/model/layer_names.h"
#include "core/model/loader_facts.h"
#include "core/model/module_names.h"
#include "core/writing/quantizable.h"
#include "core/writing/split_stacks.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace quantloupe {
namespace {

/// Nothing if the option leaves it to the candidate. `fp8` is what runtimes mean by that word, because the
/// preset's blocks would share a scale among 128 tokens.
std::optional<DeclaredRounding> readRoundingOption(std::string_view option, const std::string& typed,
                                                   const DeclaredRounding& fp8)
{
    std::string text = lowercase(trimmed(typed));
    if (typed.empty())
        return std::nullopt;
    if (text == "none" || text == "fp8")
        return text == "fp8" ? fp8 : DeclaredRounding();
    constexpr std::string_view byToken = ":token";
    if (const std::size_t at = text.find(byToken); at != std::string::npos)
        text.replace(at, byToken.size(), ":channel");
    Scheme scheme;
    try {
        scheme = parseScheme(text);
    } catch (const Error& error) {
        throw usageError("{} takes none or a scheme. {}", option, error.what());
    }
    if (scheme.blocks != nullptr) {
        throw usageError("{} cannot take {}, which is simulated for weights only. Give q8_0, q4_0 or a "
                         "scheme such as int5:group32:asym.",
                         option, scheme.text);
    }
    return DeclaredRounding{.scheme = scheme.text};
}

std::optional<DeclaredRounding> chosenForInputs(const RoundingOptions& options)
{
    return readRoundingOption("--activations", options.activations, {.scheme = "e4m3:group128"});
}

std::optional<DeclaredRounding> chosenForCache(const RoundingOptions& options)
{
    return readRoundingOption("--kv-cache", options.kvCache, {.scheme = "e4m3:tensor", .isStatic = true});
}

std::string textOfRounding(const DeclaredRounding& rounding)
{
    return rounding.scheme + (rounding.isStatic ? " (static)" : "");
}

/// As vLLM gives one scale to weights that it multiplies at once: the least that clips no more than any.
StaticScale widestStaticScale(std::span<const StaticScale> scales, const Recipe& recipe)
{
    if (recipe.rule != ScaleRule::Asymmetric)
        return {std::ranges::max(scales, {}, &StaticScale::scale).scale};
    const float lowestCode = -(recipe.high + 1) / 2;
    Range range;
    for (const auto [scale, zero] : scales)
        range.merge({(lowestCode - zero) * scale, (lowestCode + recipe.high - zero) * scale});
    const float scale = (range.high - range.low) / recipe.high;
    return {scale, std::round(lowestCode - (range.low / scale))};
}

struct QuantizedLayer {
    const TensorInfo* weight = nullptr;
    Encoding encoding;
};

bool multipliesAnInput(const TensorInfo& weight)
{
    const TensorRole& role = weight.role;
    return role.kind != TensorKind::Embedding && !role.isInTower && weight.shape.size() >= 2;
}

/// The linear layers and experts that would be quantized if loaders took every orientation and stack.
std::vector<QuantizedLayer> layersToQuantize(const Checkpoint& checkpoint)
{
    std::vector<QuantizedLayer> layers;
    for (const Assignment& assignment : classifyTensors(checkpoint, nullptr, std::nullopt)) {
        const TensorInfo& info = assignment.tensor->info();
        const bool isProjection =
            info.role.kind == TensorKind::Linear || info.role.kind == TensorKind::Experts;
        if (isProjection && info.role.layer &&
            isAmong(assignment.whyKept, {"", keptAsStack, keptAsInputsFirst}))
            layers.push_back({&info});
    }
    return layers;
}

class RoundingRuleMaker {
public:
    /// `findScale` finds the candidate's arrays, and `config` is its own.
    RoundingRuleMaker(const Checkpoint& checkpoint, const Config& config, ArrayFinder findScale)
        : m_checkpoint(checkpoint), m_facts(loaderFactsOf(checkpoint.model)), m_declared(config),
          m_findScale(std::move(findScale))
    {
    }

    RoundingRules make(std::vector<QuantizedLayer> layers, const RoundingOptions& options)
    {
        std::erase_if(layers, [&](const QuantizedLayer& layer) {
            return !multipliesAnInput(*layer.weight) ||
                   m_checkpoint.model.isInPredictionLayer(layer.weight->role);
        });
        if (const std::optional<DeclaredRounding> chosen = chosenForInputs(options)) {
            for (const QuantizedLayer& layer : layers.empty() ? layersToQuantize(m_checkpoint) : layers)
                addInput(*layer.weight, *chosen);
        } else {
            addDeclaredInputs(layers);
        }
        addCache(chosenForCache(options).value_or(m_declared.ofCache()));
        return std::move(m_rules);
    }

private:
    /// Weights that runtimes multiply at once.
    struct ScaleSet {
        std::vector<const TensorInfo*> weights;
        std::vector<StaticScale> scales;
        bool hasBadScale = false;
    };

    void addDeclaredInputs(std::span<const QuantizedLayer> layers)
    {
        for (const auto& [weight, encoding] : layers)
            addInput(*weight, m_declared.ofInput(weight->name, encoding));
        for (const auto& [name, set] : m_sets)
            shareScale(set);
        if (!m_declared.others().empty())
            warn(fmt::format("declares a rounding of {}, which is not simulated.", m_declared.others()));
        if (!layers.empty())
            return;
        for (const auto& [weight, encoding] : layersToQuantize(m_checkpoint)) {
            if (m_declared.ofInput(weight->name, encoding) != DeclaredRounding()) {
                warn("declares rounded activations, but its weights are stored unquantized. It is run with "
                     "neither rounded.");
                return;
            }
        }
    }

    void addInput(const TensorInfo& weight, const DeclaredRounding& rounding)
    {
        if (!rounding.unsimulated.empty())
            warn(fmt::format("declares {} for its activations, which is not simulated.",
                             rounding.unsimulated));
        if (rounding.scheme.empty())
            return;
        const std::string subject = weight.role.expert ? nameForExpert(weight.name, "*") : weight.name;
        m_rules.ofInput[weight.name] = {parseScheme(rounding.scheme), {}, rounding.bound, subject};
        if (std::string text = textOfRounding(rounding); std::ranges::count(m_rules.inputTexts, text) == 0)
            m_rules.inputTexts.push_back(std::move(text));
        if (!rounding.isStatic)
            return;
        ScaleSet& set = m_sets[scaleSetOf(weight) + ' ' + rounding.scheme];
        set.weights.push_back(&weight);
        if (const std::optional<StoredScales> stored = readScales(inputScaleNames(weight.name))) {
            set.scales.insert(set.scales.end(), stored->values.begin(), stored->values.end());
            set.hasBadScale = set.hasBadScale || stored->values.empty();
        }
    }

    std::string scaleSetOf(const TensorInfo& weight) const
    {
        if (const std::optional<std::string> experts = expertsModuleOf(weight.name, weight.role))
            return *experts + (weight.role.projection == Projection::Down ? " down" : " up");
        return fusedSetOf(weight.name, m_facts).value_or(weight.name);
    }

    void shareScale(const ScaleSet& set)
    {
        if (!set.scales.empty()) {
            const Recipe& recipe = m_rules.ofInput.at(set.weights.front()->name).scheme.recipe;
            const StaticScale widest = widestStaticScale(set.scales, recipe);
            for (const TensorInfo* weight : set.weights)
                m_rules.ofInput.at(weight->name).scales = {widest};
            return;
        }
        for (const TensorInfo* weight : set.weights)
            m_rules.ofInput.erase(weight->name);
        if (!set.hasBadScale) {
            addFault(FindingCode::MissingActivationScale, set.weights.front()->name,
                     "declares static activations, but has no scale for the input of {}");
        }
    }

    void addCache(const DeclaredRounding& rounding)
    {
        if (!rounding.unsimulated.empty())
            warn(fmt::format("declares {} for its KV cache, which is not simulated.", rounding.unsimulated));
        if (rounding.scheme.empty())
            return;
        RoundingRule rule{.scheme = parseScheme(rounding.scheme), .subject = "the KV cache"};
        m_rules.cacheText = textOfRounding(rounding);
        if (rounding.isStatic) {
            for (const auto& tensor : m_checkpoint.tensors)
                addStoredCacheScales(tensor->info(), rule.scheme);
            // vLLM's scale, for a layer that stores none.
            rule.scales.emplace_back();
            if (m_rules.ofCache.empty())
                m_rules.cacheText = rounding.scheme + " (static, scale 1)";
        }
        m_rules.ofOtherCaches = std::move(rule);
    }

    void addStoredCacheScales(const TensorInfo& weight, const Scheme& scheme)
    {
        const TensorRole& role = weight.role;
        if (role.branch != Branch::Attention || role.projection != Projection::Output ||
            !role.isLinearLayer() || !role.layer || role.isInTower ||
            m_checkpoint.model.isInPredictionLayer(role))
            return;
        const std::string attention = modulePrefix(moduleOfWeight(weight.name));
        for (const auto cached : {RuntimeRounding::Cached::Keys, RuntimeRounding::Cached::Values}) {
            const std::optional<StoredScales> stored =
                readScales(cacheScaleNames(attention, cached == RuntimeRounding::Cached::Keys));
            if (stored && !stored->values.empty())
                m_rules.ofCache[{*role.layer, cached}] = {scheme, stored->values, {}, stored->name};
        }
    }

    std::optional<StoredScales> readScales(std::span<const std::string> names)
    {
        std::optional<StoredScales> stored = readStaticScales(names, m_findScale);
        if (stored && stored->values.empty())
            addFault(FindingCode::BadActivationScale, stored->name, "has no positive, finite scale in {}");
        return stored;
    }

    void warn(std::string message)
    {
        if (std::ranges::count(m_rules.findings, message, &Finding::message) == 0)
            m_rules.findings.push_back(
                {FindingCode::NotSimulated, Severity::Warning, {}, std::move(message)});
    }

    /// Only the first of each code, since `check` lists them all.
    void addFault(FindingCode code, const std::string& name, fmt::format_string<const std::string&> text)
    {
        if (std::ranges::count(m_rules.findings, code, &Finding::code) == 0) {
            m_rules.findings.push_back({code, Severity::Error, name,
                                        fmt::format(text, name) + ". Its figures leave that fault out. Run "
                                                                  "`quantloupe check` on it."});
        }
    }

    const Checkpoint& m_checkpoint;
    LoaderFacts m_facts;
    DeclaredRoundings m_declared;
    ArrayFinder m_findScale;
    std::map<std::string, ScaleSet> m_sets;
    RoundingRules m_rules;
};

void refuseOnlineChanges(const Checkpoint& copy)
{
    if (const std::string transform = declaredOnlineTransform(*copy.config); !transform.empty())
        throw inputError("Cannot run {}: it needs {}, which quantloupe does not apply.", copy.title,
                         transform);
    for (const Component& component : copy.components) {
        if (const auto array = std::ranges::find_if(component.arrays, rescalesInputs);
            array != component.arrays.end()) {
            throw inputError("Cannot run {}: it rescales activations by {}, which quantloupe does not apply.",
                             copy.title, excerpt(array->name));
        }
    }
}

} // namespace

void RoundingOptions::validate() const
{
    std::ignore = chosenForInputs(*this);
    std::ignore = chosenForCache(*this);
}

RoundingRules roundingRulesOfCopy(const Checkpoint& copy, const RoundingOptions& options)
{
    refuseOnlineChanges(copy);
    std::vector<QuantizedLayer> layers;
    for (const auto& tensor : copy.tensors) {
        if (tensor->info().quantized)
            layers.push_back({&tensor->info(), tensor->info().encoding});
    }
    const auto find = [&](std::string_view name) {
        return copy.components.empty() ? nullptr : copy.components.front().find(name);
    };
    return RoundingRuleMaker(copy, *copy.config, find).make(std::move(layers), options);
}

RoundingRules roundingRulesOfAssignments(const Checkpoint& original, const Assignments& assignments,
                                         const RoundingOptions& options)
{
    Config config = Config::object();
    if (assignments.layout != nullptr) {
        Metadata metadata;
        assignments.layout->declare(SplitAssignments(assignments.tensors).tensors(), original.model, config,
                                    metadata);
    }
    // The layouts that `quantize` writes declare their activations in the config alone.
    std::vector<QuantizedLayer> layers;
    for (const Assignment& assignment : assignments.tensors) {
        if (assignment.scheme)
            layers.push_back({&assignment.tensor->info()});
    }
    const auto findNone = [](std::string_view /*name*/) -> const StoredTensor* { return nullptr; };
    return RoundingRuleMaker(original, config, findNone).make(std::move(layers), options);
}

} // namespace quantloupe
