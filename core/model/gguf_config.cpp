#include "core/model/gguf_config.h"

#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

struct GgufFamily {
    std::string_view architecture;
    std::string_view modelType;
};

constexpr auto ggufFamilies = std::to_array<GgufFamily>({
    {"gpt2", "gpt2"},
    {"llama", "llama"},
    {"qwen2", "qwen2"},
    {"qwen3", "qwen3"},
});

/// A GGUF's key, after the name of its architecture, and the config's key with the same value.
constexpr auto commonGgufKeys = std::to_array<std::pair<const char*, const char*>>({
    {"block_count", "num_hidden_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"feed_forward_length", "intermediate_size"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.head_count_kv", "num_key_value_heads"},
    {"attention.key_length", "head_dim"},
    {"attention.layer_norm_epsilon", "rms_norm_eps"},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
    {"rope.freq_base", "rope_theta"},
});

} // namespace

Config configOfGguf(const std::string& architecture, const Metadata& metadata, const std::string& title)
{
    const auto* family = std::ranges::find(ggufFamilies, architecture, &GgufFamily::architecture);
    if (family == ggufFamilies.end()) {
        throw inputError("Cannot run {}: quantloupe does not implement the GGUF architecture {}. It runs {}.",
                         title, excerpt(architecture), listOf(ggufFamilies, &GgufFamily::architecture));
    }
    const auto valueOf = [&](const char* key) {
        const auto entry = metadata.find(architecture + '.' + key);
        if (entry == metadata.end())
            return Config();
        const Config number = Config::parse(entry->second, nullptr, false);
        return number.is_discarded() ? Config(entry->second) : number;
    };
    for (const char* key : {"expert_count", "rope.scaling.factor"}) {
        if (!valueOf(key).is_null())
            throw inputError("Cannot run {}: quantloupe does not implement its key {}.", title, key);
    }
    Config config = {{"model_type", family->modelType}, {"tie_word_embeddings", true}, {"head_dim", nullptr}};
    for (const auto& [ggufKey, key] : commonGgufKeys) {
        if (Config value = valueOf(ggufKey); !value.is_null())
            config[key] = std::move(value);
    }
    return config;
}

} // namespace quantloupe
