#include "core/model/tensor_key.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/model/module_names.h"

#include <algorithm>
#include <utility>

namespace quantloupe {
namespace {

constexpr std::string_view expertsInKey = "experts.";

} // namespace

std::string tensorKey(std::string_view name)
{
    std::string key;
    key.reserve(name.size());
    std::string_view before;
    for (const std::string_view word : split(name, '.')) {
        if (isListed(word, words::wrappers) || (key.empty() && isListed(word, words::modelPrefixes)))
            continue;
        const std::string_view usual = usualSpelling(word, std::exchange(before, word));
        if (!key.empty() && (!usual.empty() || word.empty()))
            key += '.';
        key += usual;
    }
    key.resize(moduleOfWeight(key).size());
    return key;
}

std::vector<std::string> keysOfFusedMembers(std::string_view key)
{
    const std::string_view suffix = key.ends_with(".bias") ? ".bias" : "";
    key.remove_suffix(suffix.size());
    const auto fusion = std::ranges::find(fusions(), leafName(key), &Fusion::whole);
    std::vector<std::string> keys;
    if (fusion != fusions().end()) {
        for (const std::string_view member : split(fusion->members, ' '))
            keys.push_back(modulePrefix(key).append(usualSpelling(member, {})).append(suffix));
    }
    return keys;
}

std::optional<std::string> keyOfFusedLayer(std::string_view key)
{
    return fusedModuleOf(weightOfModule(key));
}

std::optional<std::string> keyOfExpert(std::string_view stackKey, std::int64_t expert)
{
    const std::size_t at = stackKey.rfind(expertsInKey);
    if (at == std::string_view::npos)
        return std::nullopt;
    return std::string(stackKey).insert(at + expertsInKey.size(), std::to_string(expert) + '.');
}

std::optional<std::int64_t> takeExpertNumber(std::string& key)
{
    const std::size_t at = key.find(expertsInKey);
    if (at == std::string::npos)
        return std::nullopt;
    const std::size_t first = at + expertsInKey.size();
    const std::size_t dot = key.find('.', first);
    const auto number =
        dot == std::string::npos ? std::nullopt : parseInteger<std::uint32_t>(key.substr(first, dot - first));
    if (number)
        key.erase(first, dot + 1 - first);
    return number;
}

std::optional<std::string> keyOfDownStack(std::string_view gateUpKey)
{
    return gateUpKey.ends_with("experts.gate_up_proj") ? std::optional(modulePrefix(gateUpKey) + "down_proj")
                                                       : std::nullopt;
}

std::optional<Tie> tieOfKey(std::string_view key)
{
    if (isListed(key, "encoder.embed_tokens decoder.embed_tokens"))
        return Tie{.sourceKey = "shared"};
    if (isListed(key, "lm_head cls.predictions.decoder cls.predictions.decoder.bias lm_head.decoder "
                      "lm_head.decoder.bias"))
        return Tie{};
    // Diffusers have a proj_out too, which is no head.
    return key == "proj_out" ? std::optional(Tie{.isUsual = false}) : std::nullopt;
}

bool servesOnlyTraining(std::string_view key)
{
    return isListed(leafName(key), "num_batches_tracked _extra_state") ||
           isListed(key.substr(0, key.find('.')),
                    "optimizer optimizer_states optimizer_state_dict rng_state model_ema epoch global_step");
}

OptionalModule optionalModuleOf(std::string_view key, const TensorRole& role, const ModelDescription& model)
{
    if (!contains(key, "."))
        return OptionalModule::None;
    if (role.isInTower)
        return OptionalModule::Tower;
    if (key.starts_with("pooler."))
        return OptionalModule::Pooler;
    if (key.starts_with("cls."))
        return OptionalModule::PretrainingHead;
    // A decoder may have more layers than the count of its encoder.
    const bool isPrediction =
        key.starts_with("layers.") ? model.isInPredictionLayer(role) : role.isNamedAsPrediction;
    return isPrediction ? OptionalModule::PredictionLayer : OptionalModule::None;
}

std::string_view pipelineComponentOf(std::string_view name, bool isInFolderOfComponents)
{
    const std::string_view word = name.substr(0, name.find('.'));
    const bool isOfSingleFile =
        isListed(word, "vae first_stage_model cond_stage_model conditioner text_encoders");
    return isInFolderOfComponents || isOfSingleFile ? word : std::string_view();
}

} // namespace quantloupe
