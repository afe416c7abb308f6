#include "core/model/tokenizer_kinds.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace quantloupe {
namespace {

constexpr std::string_view contractionPattern = "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])|";

const std::vector<GgufWordRule>& ggufWordRules()
{
    static const std::vector<GgufWordRule> rules = [] {
        const std::string gpt2(gpt2WordPattern);
        const std::string contraction(contractionPattern);
        const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
        const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
        const std::string signs = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)";
        const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
        const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
        return std::vector<GgufWordRule>{
            {{"gpt-2", "phi-2"}, {gpt2}},
            {{"smollm", "starcoder", "refact"}, {R"(\p{N})", gpt2}},
            {{"llama-bpe", "llama3", "llama-v3", "falcon3"},
             {contraction + lead + R"(\p{L}+|\p{N}{1,3})" + signs + spaces},
             true,
             true},
            {{"smaug-bpe", "dbrx"}, {contraction + lead + R"(\p{L}+|\p{N}{1,3})" + signs + spaces}},
            {{"qwen2", "deepseek-r1-qwen"}, {contraction + lead + R"(\p{L}+|\p{N})" + signs + spaces}},
            {{"qwen35"},
             {contraction + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces}},
            {{"tekken"},
             {fmt::format(R"({0}{1}*{2}+|{0}{1}+{2}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{3})", lead, upper,
                          lower, spaces)},
             true,
             true},
            {{"deepseek-v3"},
             {R"(\p{N}{1,3})", R"([\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+)",
              R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)" +
                  spaces}},
        };
    }();
    return rules;
}

} // namespace

GgufTokenizerKind ggufTokenizerKind(std::string_view name)
{
    if (name == "gpt2")
        return GgufTokenizerKind::ByteLevel;
    return name == "llama" ? GgufTokenizerKind::SentencePiece : GgufTokenizerKind::Other;
}

std::string_view ggufTokenizerName(bool isByteLevel)
{
    return isByteLevel ? "gpt2" : "llama";
}

bool llamaCppStopsAt(std::string_view token)
{
    return isAmong(token, {"<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|endoftext|>", "<|end_of_text|>",
                           "<end_of_turn>"});
}

const GgufWordRule* findGgufWordRule(std::vector<std::string> patterns, bool ignoresMerges)
{
    constexpr std::string_view inAnyCase = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|";
    for (std::string& pattern : patterns) {
        if (pattern.starts_with(inAnyCase))
            pattern.replace(0, inAnyCase.size(), contractionPattern);
    }
    for (const GgufWordRule& rule : ggufWordRules()) {
        if (rule.patterns == patterns && rule.ignoresMerges == ignoresMerges)
            return &rule;
    }
    return nullptr;
}

const GgufWordRule* findGgufWordRule(std::string_view name)
{
    for (const GgufWordRule& rule : ggufWordRules()) {
        if (std::ranges::count(rule.names, name) > 0)
            return &rule;
    }
    return nullptr;
}

} // namespace quantloupe
