#include "core/results/tensor_key.h"

#include "core/base/text.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

bool isModelPrefix(std::string_view word)
{
    return isAmong(word,
                   {"model", "transformer", "diffusion_model", "language_model", "text_model", "base_model",
                    "module", "state_dict", "unet", "backbone", "bert", "roberta", "distilbert", "gpt_neox"});
}

/// Of torch.compile, FSDP and PEFT, which wrap modules at any depth.
bool isWrapperWord(std::string_view word)
{
    return isAmong(word, {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "base_layer"});
}

std::string_view usualSpelling(std::string_view word)
{
    constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"block_sparse_moe", "mlp"},
        {"feed_forward", "mlp"},
        {"switch_mlp", "experts"},
        {"shared_experts", "shared_expert"},
        {"router", "gate"},
        {"w1", "gate_proj"},
        {"w2", "down_proj"},
        {"w3", "up_proj"},
        {"W_pack", "qkv_proj"},
        {"gate_up_proj_bias", "gate_up_proj.bias"},
        {"down_proj_bias", "down_proj.bias"},
        {"gamma", "weight"},
        {"beta", "bias"},
    });
    const auto* row = std::ranges::find(spellings, word, [](const auto& each) { return each.first; });
    return row == spellings.end() ? word : row->second;
}

} // namespace

std::string tensorKey(std::string_view name)
{
    std::string key;
    key.reserve(name.size());
    for (const std::string_view word : split(name, '.')) {
        if (isWrapperWord(word) || (key.empty() && isModelPrefix(word)))
            continue;
        if (!key.empty())
            key += '.';
        key += usualSpelling(word);
    }
    if (constexpr std::string_view suffix = ".weight"; key.ends_with(suffix))
        key.resize(key.size() - suffix.size());
    return key;
}

std::vector<std::string> wordsOfTensorName(std::string_view name)
{
    std::vector<std::string> words(1);
    for (const char letter : lowercase(name)) {
        if (letter >= 'a' && letter <= 'z')
            words.back() += letter;
        else if (!words.back().empty())
            words.emplace_back();
    }
    if (words.back().empty())
        words.pop_back();
    return words;
}

} // namespace quantloupe
