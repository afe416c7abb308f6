#include "core/formats/scheme_spelling.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/formats/scheme.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

/// One of compressed-tensors' presets, which is how llm-compressor and model cards name schemes.
struct ForeignPreset {
    std::string_view name;
    std::string_view usual;
    bool roundsActivations = false;
};

constexpr auto foreignPresets = std::to_array<ForeignPreset>({
    {"w8a8", "int8:channel", true},
    {"w8a8_int8", "int8:channel", true},
    {"w8a8_fp8", "e4m3:channel", true},
    {"w4afp8", "int4:group128", true},
    {"fp8_dynamic", "e4m3:channel", true},
    {"fp8_block", "fp8", true},
    {"nvfp4a16", "nvfp4"},
    {"mxfp4a16", "mxfp4"},
    {"mxfp8a16", "mxfp8"},
});

SchemeSpelling takenAs(std::string_view typed, std::string usual, bool roundsActivations)
{
    std::string remark = fmt::format("{} is taken as {}.", typed, usual);
    if (roundsActivations) {
        remark += usual == "fp8"
                      ? " The name also implies rounded activations, which only `evaluate` measures."
                      : " The name also implies rounded activations, which a checkpoint that "
                        "quantloupe writes does not declare. `evaluate --activations` measures them.";
    }
    return {std::move(usual), std::move(remark)};
}

/// "w4a16" is integer weights of 4 bits in groups of 128, with activations of 16 bits.
bool isWeightAndActivationBits(std::string_view name)
{
    return name.size() > 3 && name[0] == 'w' && name[1] >= '2' && name[1] <= '8' && name[2] == 'a' &&
           isAmong(name.substr(3), {"4", "8", "16"});
}

/// "g128" is a group, also where it follows the format without a break, as in "int4g128".
std::string withGroupSpelledOut(std::string_view word)
{
    const std::size_t at = word.find('g');
    if (at == std::string_view::npos || !parseInteger<std::uint32_t>(word.substr(at + 1)))
        return std::string(word);
    return fmt::format("{}{}group{}", word.substr(0, at), at > 0 ? ":" : "", word.substr(at + 1));
}

/// Removes what PyTorch and safetensors put before the name of an FP8 type. Says whether there was any.
bool removeFp8Prefix(std::string_view& name)
{
    for (const std::string_view prefix : {"fp8_e", "float8_e", "f8_e"}) {
        if (name.starts_with(prefix)) {
            name.remove_prefix(prefix.size() - 1);
            return true;
        }
    }
    return false;
}

} // namespace

SchemeSpelling readSchemeSpelling(std::string_view typed)
{
    typed = trimmed(typed);
    std::string lower = lowercase(typed);
    std::ranges::replace(lower, '-', '_');
    if (const auto* row = std::ranges::find(foreignPresets, lower, &ForeignPreset::name);
        row != foreignPresets.end())
        return takenAs(typed, std::string(row->usual), row->roundsActivations);
    const std::string bits = lower.substr(0, lower.find('_'));
    if (const std::string tail = lower.substr(bits.size()); isWeightAndActivationBits(bits)) {
        const std::string granularity = tail.starts_with("_g") ? "" : "_group128";
        return takenAs(typed, readSchemeSpelling(fmt::format("int{}{}{}", bits[1], granularity, tail)).usual,
                       !bits.ends_with("a16"));
    }

    std::string_view rest = lower;
    const bool isTypeName = removeFp8Prefix(rest);
    std::vector<std::string> words;
    for (const std::string_view part : split(rest, ':')) {
        if (std::ranges::count(presets(), trimmed(part), &Preset::name) > 0) {
            words.emplace_back(trimmed(part));
            continue;
        }
        for (const std::string_view word : split(trimmed(part), '_'))
            words.push_back(word == "e4m3fn" ? "e4m3" : withGroupSpelledOut(word));
    }
    if (isTypeName && words.size() == 1)
        return takenAs(typed, words.front() + ":tensor", false);
    return {fmt::format("{}", fmt::join(words, ":"))};
}

} // namespace quantloupe
