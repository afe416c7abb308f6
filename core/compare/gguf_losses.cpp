// Settings that llama.cpp's converter must carry over in a form of its own.

#include "core/base/text.h"
#include "core/compare/companion_changes.h"
#include "core/containers/gguf_vocabulary.h"
#include "core/model/gguf_names.h"
#include "core/opening/tokenizer_outline.h"
#include "core/results/list_text.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

bool holdsRopeFactors(const Checkpoint& checkpoint)
{
    return std::ranges::any_of(checkpoint.tensors,
                               [](const auto& tensor) { return isGgufRopeFactors(tensor->info().name); });
}

const Config& ropeScalingOf(const Config& config)
{
    const Config& nested = configMember(config, "text_config");
    const Config& own = nested.is_object() ? nested : config;
    const Config& scaling =
        configMember(own, own.contains("rope_parameters") ? "rope_parameters" : "rope_scaling");
    return scaling.contains("full_attention") ? configMember(scaling, "full_attention") : scaling;
}

} // namespace

void findLostRopeScaling(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    // A projector, or a GGUF that only holds weights, has no such settings.
    if (!isGgufFile(other) || other.model.layers == 0 || holdsRopeFactors(other))
        return;
    constexpr std::string_view effect = "so it will go wrong on long texts";
    if (holdsRopeFactors(original)) {
        changes.add(fmt::format("The copy lacks the original's tensor of RoPE factors, {}.", effect));
        return;
    }
    const Config& scaling = ropeScalingOf(*original.config);
    const std::string type = configString(scaling, scaling.contains("rope_type") ? "rope_type" : "type");
    const auto states = [&](const char* key) {
        return !metadataText(other, other.model.ggufArchitecture + key).empty();
    };
    std::string_view carrier;
    if (isAmong(type, {"llama3", "longrope", "su"}))
        carrier = "tensor of RoPE factors";
    else if (isAmong(type, {"linear", "yarn"}) && !states(".rope.scaling.factor") &&
             !states(".rope.scale_linear"))
        carrier = "rope.scaling.factor";
    if (!carrier.empty() && configMember(scaling, "factor") != 1) {
        changes.add(fmt::format("The original has RoPE scaling of the type {}, but the GGUF has no {}, {}.",
                                type, carrier, effect));
    }
}

void findDemotedSpecialTokens(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    const auto file = companionFile(original, "tokenizer.json");
    if (!file || !isGgufFile(other) || metadataText(other, "tokenizer.ggml.tokens").empty())
        return;
    const TokenizerOutline outline = outlineTokenizer(*file);
    const GgufVocabulary vocabulary = readGgufVocabulary(*openFile(other.files.front()));
    std::vector<std::string> first;
    std::int64_t count = 0;
    for (const std::uint64_t id : outline.specialIds) {
        if (id >= vocabulary.tokens.size() || vocabulary.tokens[id] != outline.tokens.at(id))
            continue;
        if (vocabulary.typeOf(id) == GgufVocabulary::normalType && ++count <= 3)
            first.push_back('"' + excerpt(vocabulary.tokens[id]) + '"');
    }
    if (count > 0) {
        changes.add(
            fmt::format("The GGUF types {} as normal, so llama.cpp may split such a token in a prompt "
                        "into pieces: {}.",
                        countText(count, "special token"), firstFewText(first, count)));
    }
}

} // namespace quantloupe
