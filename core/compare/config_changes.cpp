#include "core/base/text.h"
#include "core/compare/companion_changes.h"

#include <nlohmann/json.hpp>

#include <array>
#include <charconv>
#include <set>

namespace quantloupe {
namespace {

/// Values by dotted path. Nulls are left out, since they mean what absence does.
using ConfigEntries = std::map<std::string, Config, std::less<>>;

/// What quantizing or saving again changes as a matter of course.
bool isIncidentalKey(std::string_view key)
{
    return key.starts_with('_') || key.ends_with("_version") || key.starts_with("unsloth") ||
           isAmong(key, {"quantization_config", "quantization", "compression_config", "dtype", "torch_dtype",
                         "use_cache", "name_or_path", "transformers.js_config", "gradient_checkpointing",
                         "attn_implementation", "cache_implementation", "label2id", "task_specific_params"});
}

/// Older versions of transformers wrote these into every config, and newer ones drop them.
bool isRetiredKey(std::string_view key)
{
    return isAmong(key, {"max_length", "top_k", "top_p", "typical_p", "temperature", "num_beams",
                         "num_beam_groups", "num_return_sequences", "repetition_penalty", "length_penalty",
                         "return_dict", "tie_encoder_decoder", "sliding_window_pattern", "id2label",
                         "position_embedding_type", "do_sample", "suppress_tokens", "begin_suppress_tokens",
                         "forced_decoder_ids"});
}

void addConfigEntries(const Config& object, const std::string& path, ConfigEntries& entries)
{
    if (!object.is_object())
        return;
    for (const auto& [key, value] : object.items()) {
        if (value.is_null() || isIncidentalKey(key) ||
            (key == "sliding_window" && configMember(object, "use_sliding_window") == false))
            continue;
        // Version 5 gathers these under rope_parameters, for some models by the type of layer.
        const bool isRope = isAmong(key, {"rope_scaling", "rope_parameters"});
        const bool isInRope = path.ends_with("rope_scaling.");
        if (value.is_object() && key != "id2label") {
            addConfigEntries(
                value,
                isInRope && key == "full_attention" ? path : path + (isRope ? "rope_scaling" : key) + '.',
                entries);
        } else if (isInRope && isAmong(key, {"rope_theta", "partial_rotary_factor"})) {
            entries[path.substr(0, path.rfind("rope_scaling.")) + key] = value;
        } else if (isInRope && isAmong(key, {"type", "rope_type"})) {
            if (value != "default" && value != "mrope")
                entries[path + "rope_type"] = value;
        } else {
            entries[path + key] =
                key.ends_with("_token_id") && value.is_array() && value.size() == 1 ? value[0] : value;
        }
    }
}

ConfigEntries configEntries(const Config& config)
{
    ConfigEntries entries;
    addConfigEntries(config, "", entries);
    // Version 5 ties every T5, and keeps what the entry used to say under another name.
    if (const auto scales = entries.extract("scale_decoder_outputs"))
        entries["tie_word_embeddings"] = scales.mapped();
    return entries;
}

/// Entries move into and out of a multimodal model's text_config.
const Config* findConfigEntry(const ConfigEntries& entries, std::string_view path)
{
    constexpr std::string_view nest = "text_config.";
    auto entry = entries.find(path);
    if (entry == entries.end())
        entry = entries.find(path.starts_with(nest) ? std::string(path.substr(nest.size()))
                                                    : std::string(nest).append(path));
    return entry == entries.end() ? nullptr : &entry->second;
}

/// Saving leaves out what equals the default.
bool mayBeDefault(std::string_view key, const Config& value, bool isGeneration)
{
    if (key == "tie_word_embeddings")
        return value == true;
    // NOLINTNEXTLINE(readability-container-size-empty): empty() is false of every string.
    if (value == false || value == 0 || value == "" || value.empty())
        return !key.ends_with("_token_id");
    return isGeneration ? (value == 1 && !key.ends_with("_token_id")) || (key == "top_k" && value == 50) ||
                              (key == "max_length" && value == 20)
                        : isRetiredKey(key);
}

void compareConfigFile(std::string_view file, const Config& original, const Config& other,
                       CompanionChanges& changes)
{
    const ConfigEntries before = configEntries(original);
    const ConfigEntries after = configEntries(other);
    // New entries are defaults spelled out, or old ones renamed.
    std::set<Config> renamed;
    for (const auto& [path, value] : after) {
        if (findConfigEntry(before, path) != nullptr)
            continue;
        if (path.ends_with("rope_scaling.rope_type"))
            changes.addEntry(file, path, "absent", configText(value, -1));
        else if (value.is_number())
            renamed.insert(value);
    }
    for (const auto& [path, value] : before) {
        const Config* found = findConfigEntry(after, path);
        const std::string_view key = std::string_view(path).substr(path.rfind('.') + 1);
        if (found != nullptr ? *found != value
                             : !renamed.contains(value) && !mayBeDefault(key, value, file != "config.json"))
            changes.addEntry(file, path, configText(value, -1),
                             found != nullptr ? configText(*found, -1) : "");
    }
}

/// The entries that the converter copies as they are. GGUF holds them in F32.
void compareConfigWithGguf(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    constexpr auto copied = std::to_array<std::pair<const char*, const char*>>({
        {"rope_theta", ".rope.freq_base"},
        {"rms_norm_eps", ".attention.layer_norm_rms_epsilon"},
        {"num_attention_heads", ".attention.head_count"},
        {"num_experts_per_tok", ".expert_used_count"},
    });
    const bool isOurs = isGgufFile(original);
    const Checkpoint& gguf = isOurs ? original : other;
    const ConfigEntries entries = configEntries(*(isOurs ? other : original).config);
    for (const auto& [key, ggufKey] : copied) {
        const Config* value = findConfigEntry(entries, key);
        const std::string text = metadataText(gguf, gguf.model.ggufArchitecture + ggufKey);
        float number = 0;
        if (value == nullptr || !value->is_number() ||
            std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc() ||
            number == value->get<float>())
            continue;
        const std::string configured = configText(*value, -1);
        changes.addEntry("the config", key, isOurs ? text : configured, isOurs ? configured : text);
    }
}

} // namespace

void compareConfigs(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    if (isGgufFile(original) && isGgufFile(other)) {
        compareMetadata(original, other, original.model.ggufArchitecture + '.', changes);
        return;
    }
    if (isGgufFile(original) || isGgufFile(other)) {
        compareConfigWithGguf(original, other, changes);
        return;
    }
    // ComfyUI reads no config, and with one other loaders would take the codes for weights.
    const auto isComfy = [](const auto& tensor) {
        const Convention convention = tensor->info().encoding.convention;
        return convention == Convention::ComfyUi || convention == Convention::OldComfyUi;
    };
    if (configEntries(*other.config).empty() && std::ranges::any_of(other.tensors, isComfy))
        return;
    if (!configEntries(*other.config).empty())
        compareConfigFile("config.json", *original.config, *other.config, changes);
    else if (hasCompanionFiles(other) && !companionFile(other, "config.json") &&
             companionFile(original, "config.json"))
        changes.add("The original has a config.json, and the copy has none.");

    if (hasCompanionFiles(other)) {
        // Without the file, transformers takes these settings from config.json.
        constexpr std::string_view generation = "generation_config.json";
        const Config settings = companionJson(other, generation);
        compareConfigFile(generation, companionJson(original, generation),
                          settings.is_null() ? *other.config : settings, changes);
    }
}

} // namespace quantloupe
