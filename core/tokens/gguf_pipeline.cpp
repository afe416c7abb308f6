#include "core/tokens/gguf_pipeline.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/tokenizer_kinds.h"
#include "core/tokens/characters.h"

#include <utility>

namespace quantloupe {
namespace {

using TokenizerSteps = std::vector<const Config*>;

Error unnamedStep(std::string_view what, const Config& step)
{
    return usageError("its tokenizer has the {} {}, which quantloupe cannot describe to llama.cpp", what,
                      excerpt(configText(step, -1)));
}

bool isStepOfType(const Config* step, std::string_view type)
{
    return configString(*step, "type") == type;
}

/// The pattern at which a step splits words, or "" if it does anything else.
std::string wordPatternOf(const Config& step)
{
    if (isStepOfType(&step, "Digits") && configMember(step, "individual_digits") == true)
        return R"(\p{N})";
    const bool isInverted = configMember(step, "invert") == true;
    // Both keep each match as a word.
    if (isStepOfType(&step, "Split") &&
        configString(step, "behavior") == (isInverted ? "Removed" : "Isolated"))
        return configString(configMember(step, "pattern"), "Regex");
    return {};
}

std::string_view wordRuleOf(const TokenizerSteps& normalizers, const TokenizerSteps& steps,
                            const Config& model)
{
    for (const Config* step : normalizers) {
        // llama.cpp leaves it out for Qwen too. Nearly all text is in that form already.
        if (!isStepOfType(step, "NFC"))
            throw unnamedStep("normalizer", *step);
    }
    std::vector<std::string> patterns;
    for (const Config* step : std::span(steps).first(steps.size() - 1)) {
        if (patterns.emplace_back(wordPatternOf(*step)).empty())
            throw unnamedStep("pre-tokenizer", *step);
    }
    if (configMember(*steps.back(), "add_prefix_space") == true)
        throw unnamedStep("pre-tokenizer", *steps.back());
    if (configMember(*steps.back(), "use_regex") != false)
        patterns.emplace_back(gpt2WordPattern);
    const GgufWordRule* rule = findGgufWordRule(patterns, configMember(model, "ignore_merges") == true);
    if (rule == nullptr)
        throw usageError(
            "its tokenizer splits words in a way for which quantloupe knows no name in llama.cpp");
    return rule->names.front();
}

void readSpaceMarks(GgufPipeline& pipeline, const TokenizerSteps& normalizers, const TokenizerSteps& steps)
{
    bool marksSpaces = false;
    for (const Config* step : normalizers) {
        if (isStepOfType(step, "Prepend") && configString(*step, "prepend") == spaceMark &&
            !pipeline.addsSpacePrefix)
            pipeline.addsSpacePrefix = true;
        else if (isStepOfType(step, "Replace") && configString(*step, "content") == spaceMark &&
                 configString(configMember(*step, "pattern"), "String") == " ")
            marksSpaces = true;
        else
            throw unnamedStep("normalizer", *step);
    }
    for (const Config* step : steps) {
        if (!isStepOfType(step, "Metaspace") || configString(*step, "replacement") != spaceMark ||
            configMember(*step, "split") != false)
            throw unnamedStep("pre-tokenizer", *step);
        const bool prepends = step->contains("prepend_scheme")
                                  ? configString(*step, "prepend_scheme") != "never"
                                  : configMember(*step, "add_prefix_space") != false;
        pipeline.addsFewerSpaces = prepends && !pipeline.addsSpacePrefix;
        pipeline.addsSpacePrefix = pipeline.addsSpacePrefix || prepends;
        marksSpaces = true;
    }
    if (!marksSpaces)
        throw usageError("its tokenizer works neither on bytes nor as SentencePiece does");
}

void readFraming(GgufPipeline& pipeline, const Config& step)
{
    if (isStepOfType(&step, "ByteLevel"))
        return; // It changes only offsets.
    if (!isStepOfType(&step, "TemplateProcessing"))
        throw unnamedStep("post-processor", step);
    std::optional<TokenId>* place = &pipeline.addedBefore;
    for (const Config& item : configMember(step, "single")) {
        if (item.contains("Sequence")) {
            place = &pipeline.addedAfter;
            continue;
        }
        const std::string name = configString(configMember(item, "SpecialToken"), "id");
        const Config& ids = configMember(configMember(configMember(step, "special_tokens"), name), "ids");
        if (place->has_value() || !ids.is_array() || ids.size() != 1 || !ids[0].is_number_unsigned() ||
            ids[0] > INT32_MAX)
            throw unnamedStep("post-processor", step);
        *place = ids[0].get<TokenId>();
    }
}

} // namespace

GgufPipeline GgufPipeline::of(const TokenizerDocument& document, const std::string& source)
{
    const Config& settings = document.settings;
    const Config& model = configMember(settings, "model");
    if (!isAmong(configString(model, "type"), {"BPE", ""}) || document.mergeParts.empty())
        throw usageError("its tokenizer is no BPE with merges");
    if (const std::string_view key = unusualBpeSetting(model); !key.empty())
        throw usageError("its tokenizer sets {}, which llama.cpp does not follow", key);

    GgufPipeline pipeline;
    const TokenizerSteps normalizers =
        tokenizerSteps(configMember(settings, "normalizer"), "normalizers", source);
    const TokenizerSteps steps =
        tokenizerSteps(configMember(settings, "pre_tokenizer"), "pretokenizers", source);
    if (!steps.empty() && isStepOfType(steps.back(), "ByteLevel")) {
        pipeline.wordRule = wordRuleOf(normalizers, steps, model);
    } else {
        readSpaceMarks(pipeline, normalizers, steps);
        if (configMember(model, "byte_fallback") != true || configMember(model, "ignore_merges") == true)
            throw usageError(
                "its tokenizer works neither on bytes nor as SentencePiece does with byte_fallback");
    }
    for (const Config* step : tokenizerSteps(configMember(settings, "post_processor"), "processors", source))
        readFraming(pipeline, *step);
    return pipeline;
}

} // namespace quantloupe
