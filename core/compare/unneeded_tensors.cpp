#include "core/compare/unneeded_tensors.h"

#include "core/analysis/weight_kind.h"
#include "core/base/text.h"
#include "core/layouts/settings.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace quantloupe {
namespace {

/// Multimodal models nest it.
const Config& languageSetting(const Checkpoint& checkpoint, std::string_view key)
{
    const Config& top = configMember(*checkpoint.config, key);
    return top.is_null() ? configMember(configMember(*checkpoint.config, "text_config"), key) : top;
}

bool isComputedOnLoading(const Candidate& candidate)
{
    const std::string_view key = candidate.key;
    return isAmong(key.substr(key.rfind('.') + 1),
                   {"inv_freq", "original_inv_freq", "cos_cached", "sin_cached", "rope_freqs",
                    "rope_factors_long", "rope_factors_short", "position_ids", "token_type_ids",
                    "masked_bias", "causal_mask"}) ||
           (key.ends_with(".bias") && candidate.info().shape.size() == 4);
}

bool isTiedCopy(const Candidate& candidate, const PairingSide& holder, const PairingSide& lacking)
{
    if (isAmong(candidate.key, {"encoder.embed_tokens", "decoder.embed_tokens"}))
        return lacking.find("shared") != nullptr;
    if (!isAmong(candidate.key,
                 {"lm_head", "proj_out", "cls.predictions.decoder", "cls.predictions.decoder.bias"}))
        return false;
    for (const Checkpoint* checkpoint : {lacking.checkpoint, holder.checkpoint}) {
        if (const Config& tied = languageSetting(*checkpoint, "tie_word_embeddings"); tied.is_boolean())
            return tied.get<bool>();
    }
    // Configs leave out the default, which is to tie.
    return candidate.key != "proj_out" && (!configString(*holder.checkpoint->config, "model_type").empty() ||
                                           !configString(*lacking.checkpoint->config, "model_type").empty());
}

bool isLeftOutOfGguf(const Candidate& candidate, const Checkpoint& holder)
{
    const std::vector<std::string_view> words = split(candidate.key, '.');
    if (words.size() < 2)
        return false;
    if (isInTower(candidate.key) || isNamedAsPredictionLayer(candidate.key) ||
        isAmong(words[0], {"pooler", "cls"}))
        return true;
    // A layer for multi-token prediction follows the declared ones.
    std::int64_t layer = -1;
    std::from_chars(words[1].data(), words[1].data() + words[1].size(), layer);
    const auto layers = declaredCount(*holder.config, {"num_hidden_layers"});
    return words[0] == "layers" && layers && layer >= *layers;
}

} // namespace

std::string_view whyUnneeded(const Candidate& candidate, const PairingSide& holder,
                             const PairingSide& lacking)
{
    if (isComputedOnLoading(candidate))
        return "it is computed from the config";
    if (isTiedCopy(candidate, holder, lacking))
        return "it is tied to the embeddings";
    if (!lacking.architecture.empty() && isLeftOutOfGguf(candidate, *holder.checkpoint))
        return "llama.cpp keeps only the language model in this file";
    if (std::ranges::any_of(lacking.checkpoint->parts, &CheckpointPart::isPartial))
        return "it may be in a shard that was not read";
    return {};
}

} // namespace quantloupe
