#include "core/compare/moved_weights.h"

#include "core/base/text.h"
#include "core/compare/tensor_view.h"
#include "core/layouts/own_metadata.h"
#include "core/layouts/settings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <map>
#include <numeric>
#include <set>

namespace quantloupe {
namespace {

struct NormFeed {
    std::string_view norm;
    std::string_view weight;
    bool hasFreeRows; ///< Its outputs may be rescaled too, for the weight that follows it.
};

constexpr std::string_view attentionNorm = "input_layernorm.weight";
constexpr std::string_view feedForwardNorm = "post_attention_layernorm.weight";

constexpr auto normFeeds = std::to_array<NormFeed>({
    {attentionNorm, "self_attn.q_proj.weight", false},
    {attentionNorm, "self_attn.k_proj.weight", false},
    {attentionNorm, "self_attn.v_proj.weight", true},
    {attentionNorm, "self_attn.qkv_proj.weight", true},
    {feedForwardNorm, "mlp.gate_proj.weight", false},
    {feedForwardNorm, "mlp.up_proj.weight", true},
    {feedForwardNorm, "mlp.gate_up_proj.weight", true},
});

std::string recipeBeside(const Checkpoint& copy)
{
    std::string text(copy.folder.empty() ? 0 : 1 << 20, '\0');
    std::error_code ignored;
    if (text.empty() || !std::filesystem::is_regular_file(copy.folder / "recipe.yaml", ignored))
        return "";
    std::ifstream file(copy.folder / "recipe.yaml");
    text.resize(file.read(text.data(), std::ssize(text)).gcount());
    return text;
}

/// "model.layers.3." for a name that starts so; empty if it has no number.
std::string layerPrefixOf(const std::string& name)
{
    std::string prefix;
    for (const std::string_view part : split(name, '.')) {
        prefix.append(part).append(".");
        if (!part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos)
            return prefix;
    }
    return "";
}

std::vector<float> vectorValuesOf(const Tensor& tensor, DecodeContext& context)
{
    std::vector<float> values(tensor.info().elements());
    tensor.decode(Rect::whole(tensor.info().storedExtent()), values.data(), context);
    return values;
}

/// Whether a change that the quantizer meant could have been taken for this.
bool mayBeMeant(const Judgement& judgement)
{
    return isAmong(judgement.cause, {"constant-gain", "tile-gains", "wrong-scales", "requantized",
                                     "unexplained-error", "other-weights"});
}

class LayerReview {
public:
    LayerReview(const Checkpoint& original, const Intent& intent, std::span<JudgedPair> pairs,
                const PairMeter& meter, Worker& worker)
        : m_intent(intent), m_pairs(pairs), m_meter(meter), m_worker(worker),
          m_context(meter.cpuKernels().codec),
          m_isGemma(isAmong(configString(*original.config, "model_type"),
                            {"gemma", "gemma2", "gemma3", "gemma3_text", "paligemma"}))
    {
        for (JudgedPair& judged : pairs) {
            if (haveSameMatrices(judged.pair.original->info(), judged.pair.copy->info()))
                m_named[nameOf(judged)] = &judged;
        }
    }

    void run()
    {
        if (m_intent.rotates || excuseRotation())
            return;
        std::set<std::string> rescaledLayers;
        for (const auto& [name, judged] : m_named) {
            if (name.ends_with(attentionNorm))
                reviewNorms(std::string(name.substr(0, name.size() - attentionNorm.size())));
        }
        for (const JudgedPair& judged : m_pairs) {
            if (judged.judgement.isRescaled ||
                (m_intent.rescales && judged.pair.model.scheme && judged.judgement.finding))
                rescaledLayers.insert(layerPrefixOf(nameOf(judged)));
        }
        for (JudgedPair& judged : m_pairs) {
            if (judged.pair.original->info().shape.size() == 1 && mayBeMeant(judged.judgement) &&
                rescaledLayers.contains(layerPrefixOf(nameOf(judged)))) {
                judged.judgement = movedOnPurpose(
                    nameOf(judged),
                    "has changed in a layer whose channels are rescaled, which is not checked");
            }
        }
    }

private:
    static const std::string& nameOf(const JudgedPair& judged) { return judged.pair.original->info().name; }

    JudgedPair* find(const std::string& name) const
    {
        const auto found = m_named.find(name);
        return found == m_named.end() ? nullptr : found->second;
    }

    /// QuaRot and SpinQuant fold each norm into the next weights, which leaves it all ones. A model that
    /// was never loaded has such norms too, but does not keep the energy of its down projections.
    bool excuseRotation()
    {
        bool hasFoldedNorm = false;
        bool hasTurnedWeight = false;
        for (const auto& [name, judged] : m_named) {
            if (name.ends_with(attentionNorm) && mayBeMeant(judged->judgement) && !hasFoldedNorm) {
                const std::vector<float> gains = vectorValuesOf(*judged->pair.copy, m_context);
                if (std::ranges::count(gains, m_isGemma ? 0.0F : 1.0F) != std::ssize(gains))
                    return false;
                hasFoldedNorm = true;
            } else if (name.ends_with("down_proj.weight")) {
                if (std::abs(judged->energyGain - 1) > 0.15)
                    return false;
                hasTurnedWeight = hasTurnedWeight || judged->judgement.cause == "other-weights";
            }
        }
        if (!hasFoldedNorm || !hasTurnedWeight)
            return false;
        for (JudgedPair& judged : m_pairs) {
            if (mayBeMeant(judged.judgement)) {
                judged.judgement =
                    movedOnPurpose(nameOf(judged), "seems rotated: the copy's norms are folded "
                                                   "away, and its weights keep their energy");
            }
        }
        return true;
    }

    void reviewNorms(const std::string& layer)
    {
        for (const NormFeed& feed : normFeeds) {
            // Where there is a norm on each side of the feed-forward block, the first feeds it.
            JudgedPair* norm =
                feed.norm == feedForwardNorm ? find(layer + "pre_feedforward_layernorm.weight") : nullptr;
            norm = norm != nullptr ? norm : find(layer + std::string(feed.norm));
            JudgedPair* weight = find(layer + std::string(feed.weight));
            if (norm == nullptr || weight == nullptr || weight->pair.original->info().inputsFirst)
                continue;
            const Extent matrix = weight->pair.original->info().storedExtent();
            const bool isRescaled =
                weight->judgement.isRescaled ||
                (m_intent.rescales && !isAmong(norm->judgement.cause, {"identical", "noise"}));
            if (isRescaled && matrix.rows >= 8 && norm->pair.original->info().shape == Shape{matrix.cols})
                reviewFeed(*norm, *weight, feed.hasFreeRows);
        }
    }

    void reviewFeed(JudgedPair& norm, JudgedPair& weight, bool hasFreeRows)
    {
        const Examiner examiner{weight.pair, weight.range, m_meter, m_worker, m_context};
        Rect rect = weight.pair.panels().front();
        rect.rows = std::min(rect.rows, weight.pair.rowUnit());
        const Specimen specimen = examiner.load(rect);
        const auto trialOf = [&](const ChannelGains& gains) {
            const std::vector<float> rescaled = gains.applied(specimen.original);
            const std::vector<double> reference = examiner.expect(rescaled, rect.extent()).reference;
            Trial trial{.reference = std::reduce(reference.begin(), reference.end())};
            for (const TileError& sums : examiner.sumCells(rescaled, specimen.copy, rect.extent())) {
                trial.signal += sums.signal;
                trial.noise += sums.noise;
            }
            return trial;
        };
        ChannelGains fitted(rect.extent());
        fitted.fitBoth(specimen.original, specimen.copy);
        const Trial best = trialOf(fitted);
        if (best.noise > suspectCellExcess * weight.pair.model.allowance * best.reference)
            return; // The weight has a fault of its own.

        const std::vector<float> before = vectorValuesOf(*norm.pair.original, m_context);
        const std::vector<float> after = vectorValuesOf(*norm.pair.copy, m_context);
        // A norm's gain is `offset` + w. What it has lost, the weight's columns must have gained.
        const auto balances = [&](float offset) {
            ChannelGains gains(rect.extent());
            for (std::int64_t col = 0; col < rect.cols; ++col) {
                const float gain = (offset + before[col]) / (offset + after[col]);
                gains.cols[col] = isFinite(gain) ? gain : fitted.cols[col];
            }
            if (hasFreeRows)
                gains.fitRows(specimen.original, specimen.copy);
            const Trial trial = trialOf(gains);
            return trial.noise <= 2 * std::max(best.noise, weight.pair.model.allowance * best.reference);
        };

        const std::string& name = nameOf(norm);
        // Other families use 1 + w as well, so either reading passes for them.
        if (balances(1) || (!m_isGemma && balances(0))) {
            if (mayBeMeant(norm.judgement))
                norm.judgement = movedOnPurpose(name, "is rescaled, and its gain times " + nameOf(weight) +
                                                          " is preserved");
            if (mayBeMeant(weight.judgement) && !weight.judgement.finding.value_or(Finding{}).place)
                weight.judgement = movedOnPurpose(nameOf(weight), "has taken over gain from " + name);
        } else if (!isAmong(norm.judgement.cause, {"gemma-norm-fold", "unbalanced-norm"})) {
            Finding finding =
                m_isGemma && balances(0)
                    ? Finding{"gemma-norm-fold",
                              Severity::Error,
                              name,
                              fmt::format(
                                  "{} was divided by the scales of {} as if its gain were w, but Gemma's is "
                                  "1 + w, so their product is not preserved.",
                                  name, nameOf(weight)),
                              "(1 + w) / s - 1",
                              "w / s"}
                    : Finding{"unbalanced-norm",
                              Severity::Error,
                              name,
                              fmt::format(
                                  "The gain of {} times {} is not the original's: what one was multiplied "
                                  "by, the other was not divided by.",
                                  name, nameOf(weight)),
                              "the same product",
                              "another"};
            norm.judgement = {finding.code, std::move(finding)};
        }
    }

    const Intent& m_intent;
    std::span<JudgedPair> m_pairs;
    const PairMeter& m_meter;
    Worker& m_worker;
    DecodeContext m_context;
    bool m_isGemma;
    std::map<std::string_view, JudgedPair*> m_named;
};

} // namespace

Intent declaredIntent(const Checkpoint& copy)
{
    const Config& settings = quantizationSettings(*copy.config);
    const std::string recipe = recipeBeside(copy);
    const auto hasLayout = [&](std::string_view layout) {
        return std::ranges::any_of(copy.tensors,
                                   [&](const auto& tensor) { return tensor->info().layout == layout; });
    };
    bool ordersByActivations = false;
    for (const Config& group : configMember(settings, "config_groups"))
        ordersByActivations |= configMember(configMember(group, "weights"), "actorder").is_string();
    // Such a search clips the weights that matter little.
    const bool weighsErrors =
        copy.metadata.contains(searchKey) && copy.metadata.at(searchKey) == weightedSearch;
    return {.compensates = hasLayout("gptq") || ordersByActivations || weighsErrors ||
                           contains(recipe, "GPTQModifier") || contains(recipe, "AutoRoundModifier"),
            .rescales = hasLayout("awq") || contains(recipe, "AWQModifier") ||
                        contains(recipe, "SmoothQuantModifier"),
            .rotates = !configMember(settings, "transform_config").empty() ||
                       contains(recipe, "SpinQuantModifier") || contains(recipe, "QuIPModifier"),
            .usesImatrix = copy.metadata.contains("quantize.imatrix.file")};
}

void reviewLayers(const Checkpoint& original, const Intent& intent, std::span<JudgedPair> pairs,
                  const PairMeter& meter, Worker& worker)
{
    LayerReview(original, intent, pairs, meter, worker).run();
}

} // namespace quantloupe
