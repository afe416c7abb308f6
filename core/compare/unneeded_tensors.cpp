#include "core/compare/unneeded_tensors.h"

#include "core/base/text.h"
#include "core/layouts/gguf_names.h"
#include "core/layouts/settings.h"
#include "core/results/weight_kind.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace quantloupe {
namespace {

/// A model has a few embeddings and heads. The limit bounds the reading where thousands are named so.
constexpr std::size_t mostTiedTables = 64;

/// Multimodal models nest it.
const Config& languageSetting(const Checkpoint& checkpoint, std::string_view key)
{
    const Config& top = configMember(*checkpoint.config, key);
    return top.is_null() ? configMember(configMember(*checkpoint.config, "text_config"), key) : top;
}

std::optional<bool> declaredTying(const Checkpoint& checkpoint)
{
    const Config& tied = languageSetting(checkpoint, "tie_word_embeddings");
    return tied.is_boolean() ? std::optional(tied.get<bool>()) : std::nullopt;
}

std::string_view firstWordOfKey(std::string_view key)
{
    return key.substr(0, key.find('.'));
}

std::string_view lastWordOfKey(std::string_view key)
{
    return key.substr(key.rfind('.') + 1);
}

bool isComputedOnLoading(const Candidate& candidate)
{
    return isAmong(lastWordOfKey(candidate.key),
                   {"inv_freq", "original_inv_freq", "cos_cached", "sin_cached", "rope_freqs", "freqs",
                    "freqs_cis", "rope_factors_long", "rope_factors_short", "position_ids", "token_type_ids",
                    "masked_bias", "causal_mask", "attn_mask", "relative_position_index",
                    "relative_coords_table", "_float_tensor"}) ||
           (candidate.key.ends_with(".bias") && candidate.info().shape.size() == 4);
}

bool servesOnlyTraining(const Candidate& candidate)
{
    return isAmong(lastWordOfKey(candidate.key), {"num_batches_tracked", "_extra_state"}) ||
           isAmong(firstWordOfKey(candidate.key), {"optimizer", "optimizer_states", "optimizer_state_dict",
                                                   "rng_state", "model_ema", "epoch", "global_step"});
}

bool isEmbeddingOrHead(const Candidate& candidate)
{
    const WeightKind kind = kindOfWeight(candidate.info().name, candidate.info().shape);
    return kind == WeightKind::Embedding || kind == WeightKind::Head ||
           isAmong(candidate.key, {"proj_out", "cls.predictions.decoder"});
}

/// Training changes every row of an untied head, so three rows tell it from a tied one.
bool haveEqualRows(const Tensor& left, const Tensor& right)
{
    const TensorInfo& info = left.info();
    if (info.shape != right.info().shape || info.shape.size() != 2 || info.elements() == 0 ||
        !info.unreadable.empty() || !right.info().unreadable.empty())
        return false;
    const Extent matrix = info.storedExtent();
    std::vector<float> ours(std::min<std::int64_t>(matrix.cols, 4096));
    std::vector<float> theirs(ours.size());
    DecodeContext context;
    for (const std::int64_t row : {std::int64_t{0}, matrix.rows / 2, matrix.rows - 1}) {
        const Rect rect{0, row, 0, 1, std::ssize(ours)};
        left.decode(rect, ours.data(), context);
        right.decode(rect, theirs.data(), context);
        if (ours != theirs)
            return false;
    }
    return true;
}

/// The name of the model within a diffusion pipeline that has the tensor, such as "vae"; else empty.
std::string_view pipelineComponentOf(const Candidate& candidate, const Checkpoint& holder)
{
    const std::string_view word = firstWordOfKey(candidate.info().name);
    const bool isOfSingleFile =
        isAmong(word, {"vae", "first_stage_model", "cond_stage_model", "conditioner", "text_encoders"});
    return holder.parts.size() > 1 || isOfSingleFile ? word : std::string_view();
}

/// The kind of module that has the tensor, if a language model runs without that module; else empty.
std::string_view optionalModuleOf(const Candidate& candidate, const Checkpoint& holder)
{
    const std::vector<std::string_view> words = split(candidate.key, '.');
    if (words.size() < 2)
        return {};
    if (isInTower(candidate.key))
        return "tower";
    if (isAmong(words[0], {"pooler", "cls"}))
        return words[0];
    // A layer for multi-token prediction follows the declared ones.
    std::int64_t layer = -1;
    std::from_chars(words[1].data(), words[1].data() + words[1].size(), layer);
    const auto layers = declaredCount(*holder.config, {"num_hidden_layers"});
    const bool followsLayers = words[0] == "layers" && layers && layer >= *layers;
    return followsLayers || isNamedAsPredictionLayer(candidate.key) ? "prediction" : "";
}

/// Any name passes on a side that is no GGUF.
bool lacksKnownGgufName(const Candidate& candidate, const PairingSide& side)
{
    return side.architecture.empty() || !nameBeforeGguf(candidate.name, side.architecture);
}

} // namespace

AbsentTensors::AbsentTensors(const PairingSide& holder, const PairingSide& lacking)
    : m_holder(holder), m_lacking(lacking)
{
    if (std::ranges::all_of(holder.candidates, &Candidate::isPaired))
        return;
    double pairedSurplus = 0;
    for (const Candidate& candidate : holder.candidates) {
        pairedSurplus += (candidate.isPaired ? 1 : -1) * static_cast<double>(candidate.info().elements());
        if (!candidate.isPaired)
            continue;
        m_pairedComponents.insert(pipelineComponentOf(candidate, *holder.checkpoint));
        m_keptModules.insert(optionalModuleOf(candidate, *holder.checkpoint));
        if (isEmbeddingOrHead(candidate) && m_pairedTables.size() < mostTiedTables)
            m_pairedTables.push_back(&candidate);
    }
    for (const char* key : {"vision_config", "audio_config"}) {
        if (configMember(*lacking.checkpoint->config, key).is_object())
            m_keptModules.insert("tower");
    }
    // A comparison that leaves out half of the weights must not pass, whatever the reason.
    if (holder.architecture.empty() == lacking.architecture.empty() || pairedSurplus <= 0)
        return;
    for (const Candidate& candidate : lacking.candidates) {
        if (!candidate.isPaired && lacksKnownGgufName(candidate, lacking) && !isComputedOnLoading(candidate))
            m_unknown.emplace(candidate.info().elements(), &candidate);
    }
}

std::string_view AbsentTensors::whyUnneeded(const Candidate& candidate) const
{
    const Checkpoint& holder = *m_holder.checkpoint;
    const Checkpoint& lacking = *m_lacking.checkpoint;
    if (isComputedOnLoading(candidate))
        return "it is computed from the config";
    if (servesOnlyTraining(candidate))
        return "only training uses it";
    if (isTied(candidate))
        return "it is tied to the embeddings";
    if (!m_lacking.architecture.empty() && !optionalModuleOf(candidate, holder).empty())
        return "llama.cpp keeps only the language model in this file";
    if (const std::string_view component = pipelineComponentOf(candidate, holder);
        !component.empty() && lacking.parts.size() == 1 && !m_pairedComponents.contains(component))
        return "it belongs to another model of the pipeline";
    if (std::ranges::any_of(lacking.parts, &CheckpointPart::isPartial))
        return "it may be in a shard that was not read";
    return {};
}

bool AbsentTensors::isOfDroppedModule(const Candidate& candidate) const
{
    const std::string_view module = optionalModuleOf(candidate, *m_holder.checkpoint);
    return !module.empty() && !m_keptModules.contains(module);
}

const Candidate* AbsentTensors::takeUnknownCounterpart(const Candidate& candidate)
{
    const auto found = m_unknown.lower_bound(candidate.info().elements());
    if (found == m_unknown.end() || found->first != candidate.info().elements() ||
        !lacksKnownGgufName(candidate, m_holder))
        return nullptr;
    return m_unknown.extract(found).mapped();
}

bool AbsentTensors::isTied(const Candidate& candidate) const
{
    if (isAmong(candidate.key, {"encoder.embed_tokens", "decoder.embed_tokens"}) &&
        m_lacking.find("shared") != nullptr)
        return true;
    const std::optional<bool> lackingTies = declaredTying(*m_lacking.checkpoint);
    const std::optional<bool> holderTies = declaredTying(*m_holder.checkpoint);
    // llama.cpp takes the embeddings for an absent head. Other loaders do so only if the config allows it.
    if (m_lacking.architecture.empty() && !lackingTies.value_or(holderTies.value_or(true)))
        return false;
    if (repeatsPairedTable(candidate))
        return true;
    if (!isAmong(candidate.key, {"lm_head", "proj_out", "cls.predictions.decoder",
                                 "cls.predictions.decoder.bias", "lm_head.decoder", "lm_head.decoder.bias"}))
        return false;
    // A head that was trained apart is lost, even if the other config now ties it.
    if (holderTies || lackingTies)
        return holderTies.value_or(true);
    // Configs leave out the default, which is to tie.
    return candidate.key != "proj_out" &&
           (!configString(*m_holder.checkpoint->config, "model_type").empty() ||
            !configString(*m_lacking.checkpoint->config, "model_type").empty());
}

bool AbsentTensors::repeatsPairedTable(const Candidate& candidate) const
{
    return isEmbeddingOrHead(candidate) && std::ranges::any_of(m_pairedTables, [&](const Candidate* table) {
               return haveEqualRows(*candidate.tensor, *table->tensor);
           });
}

} // namespace quantloupe
