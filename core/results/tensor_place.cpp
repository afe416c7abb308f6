#include "core/results/tensor_place.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <span>

namespace quantloupe {
namespace {

using NameParts = std::vector<std::string_view>;

std::optional<std::uint32_t> indexIn(std::string_view part)
{
    return parseInteger<std::uint32_t>(part);
}

bool holdsBlocks(std::string_view part)
{
    return part.ends_with("blocks") || part.ends_with("layers") || isAmong(part, {"attentions", "resnets"});
}

bool holdsLayers(std::string_view part)
{
    return holdsBlocks(part) || isAmong(part, {"layer", "block", "blk", "h"});
}

bool holdsExperts(std::string_view part)
{
    return part.ends_with("experts") || part == "expert";
}

/// "layer_3" is two parts, as "layer.3" is.
NameParts partsOfName(std::string_view name)
{
    NameParts parts;
    for (const std::string_view folder : split(name, '/')) {
        for (const std::string_view part : split(folder, '.')) {
            const std::size_t cut = part.rfind('_');
            const std::string_view noun = part.substr(0, cut);
            if (cut != std::string_view::npos && indexIn(part.substr(cut + 1)) &&
                (holdsLayers(noun) || holdsExperts(noun)))
                parts.insert(parts.end(), {noun, part.substr(cut + 1)});
            else
                parts.push_back(part);
        }
    }
    return parts;
}

void appendPart(std::string& text, char separator, std::string_view part)
{
    if (!text.empty())
        text += separator;
    text += part;
}

std::string dottedName(std::span<const std::string_view> parts)
{
    std::string text;
    for (const std::string_view part : parts)
        appendPart(text, '.', part);
    return text;
}

/// Moves the stack and the layer from the front of `parts` to `place`.
void takeLayer(NameParts& parts, TensorPlace& place)
{
    const auto first = std::ranges::find_if(parts, [](auto part) { return indexIn(part).has_value(); });
    // A number at the end, as in "time_embed.0", counts the steps of one module.
    if (first == parts.end() ||
        (first + 1 == parts.end() && first != parts.begin() && !holdsLayers(first[-1])))
        return;
    place.stack = dottedName({parts.begin(), first});
    place.layer = *first;
    auto rest = first + 1;
    for (auto part = rest; part != parts.end(); ++part) {
        if (indexIn(*part) && holdsBlocks(part[-1])) {
            appendPart(place.layer, '.', *part);
            rest = part + 1;
        }
    }
    parts.erase(parts.begin(), rest);
}

std::string_view withoutAffixes(std::string_view word)
{
    for (const std::string_view prefix : {"to_", "attn_", "ffn_"})
        word.remove_prefix(word.starts_with(prefix) ? prefix.size() : 0);
    for (const std::string_view suffix : {"_exps", "_shexp", "_with_mqa", "_proj", "_lin"})
        word.remove_suffix(word.ends_with(suffix) ? suffix.size() : 0);
    return word;
}

std::string_view commonNameOf(std::string_view word, bool inAttention)
{
    if (isAmong(word, {"query", "wq"}))
        return "q";
    if (isAmong(word, {"key", "wk"}))
        return "k";
    if (isAmong(word, {"value", "wv"}))
        return "v";
    if (isAmong(word, {"c_attn", "query_key_value", "wqkv", "w_pack"}))
        return "qkv";
    if (inAttention && isAmong(word, {"out", "output", "wo", "c", "dense", "proj"}))
        return "o";
    if (word == "wi_0")
        return "gate";
    if (isAmong(word, {"c_fc", "fc1", "wi", "wi_1", "intermediate", "dense_h_to_4h"}))
        return "up";
    if (isAmong(word, {"c", "fc2", "wo", "output", "dense_4h_to_h"}))
        return "down";
    return word == "gate_inp" ? "router" : word;
}

/// Nothing for a part that every role of its kind has.
std::string_view qualifierOf(std::string_view part)
{
    if (isAmong(part, {"encdecattention", "cross_attn", "encoder_attn", "crossattention", "attn2"}))
        return "cross";
    if (part.starts_with("shared_expert"))
        return "shared";
    if (holdsExperts(part))
        return "expert";
    const bool common = isAmong(part, {"self_attn", "attn", "attn1", "attention", "self_attention", "self",
                                       "selfattention", "mlp", "ffn", "ff", "feed_forward", "net", "layer",
                                       "block_sparse_moe", "densereludense"});
    return common || indexIn(part) ? "" : part;
}

int flowOrderOf(std::string_view word)
{
    constexpr std::array<std::string_view, 16> flow{"qkv",  "q",  "q_a", "q_b",    "k",       "kv_a",
                                                    "kv_b", "v",  "o",   "router", "gate_up", "gate",
                                                    "w1",   "up", "w3",  "down"};
    return static_cast<int>(std::ranges::find(flow, word) - flow.begin());
}

void nameRole(TensorPlace& place)
{
    const std::string path = lowercase(place.path);
    NameParts parts = split(path, '.');
    const bool inAttention = contains(path, "attn") || contains(path, "attention");
    // Diffusers number their feed-forward steps, and BERT wraps each matrix in a module.
    if (path.ends_with("net.0.proj") || path.ends_with("net.2")) {
        parts.back() = path.ends_with("proj") ? "up" : "down";
    } else if (parts.size() > 1 &&
               (indexIn(parts.back()) || path.ends_with("output.dense") || path == "intermediate.dense")) {
        parts.pop_back();
    }
    const std::string_view last = parts.back();
    const bool routes = last == "gate" && !place.expert && !inAttention;
    const std::string_view word = routes ? "router" : commonNameOf(withoutAffixes(last), inAttention);
    parts.back() = last.ends_with("_exps") ? "experts" : last.ends_with("_shexp") ? "shared_expert" : "";
    for (const std::string_view part : parts) {
        if (const std::string_view qualifier = qualifierOf(part); !place.role.ends_with(qualifier))
            appendPart(place.role, ' ', qualifier);
    }
    constexpr int stage = 100;
    const int branch = place.role == "shared" ? 2 : place.role.empty() && word != "router" ? 0 : 1;
    place.order = (((inAttention ? 0 : 3) + branch) * stage) + flowOrderOf(word);
    appendPart(place.role, ' ', word);
}

} // namespace

TensorPlace placeOf(std::string_view name)
{
    TensorPlace place;
    NameParts parts = partsOfName(name);
    if (parts.size() > 1 && isAmong(parts.back(), {"weight", "kernel", "kernel:0"}))
        parts.pop_back();
    const auto experts = std::ranges::adjacent_find(
        parts, [](auto noun, auto next) { return holdsExperts(noun) && indexIn(next); });
    if (experts != parts.end()) {
        place.expert = indexIn(experts[1]);
        parts.erase(experts + 1);
    }
    takeLayer(parts, place);
    place.path = dottedName(parts);
    if (place.path.empty())
        place.role = place.path = "weight";
    else if (place.layer.empty())
        place.role = place.path.substr(place.path.starts_with("model.") ? 6 : 0);
    else
        nameRole(place);
    return place;
}

} // namespace quantloupe
