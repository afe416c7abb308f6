#include "core/base/text.h"
#include "core/compare/companion_changes.h"
#include "core/opening/tokenizer_outline.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>

namespace quantloupe {
namespace {

constexpr std::string_view fastTokenizerFile = "tokenizer.json";
/// tokenizer.json holds all that these do, so saving drops them.
constexpr std::array slowTokenizerFiles{"tokenizer.model", "spiece.model",   "sentencepiece.bpe.model",
                                        "tekken.json",     "tiktoken.model", "vocab.json",
                                        "vocab.txt",       "merges.txt"};

bool hasTokenizer(const Checkpoint& checkpoint)
{
    const auto has = [&](std::string_view name) { return companionFile(checkpoint, name) != nullptr; };
    return has(fastTokenizerFile) || std::ranges::any_of(slowTokenizerFiles, has) ||
           !metadataText(checkpoint, "tokenizer.ggml.tokens").empty();
}

void compareVocabularies(const TokenizerOutline& before, const TokenizerOutline& after,
                         CompanionChanges& changes)
{
    std::uint64_t count = 0;
    std::string first;
    for (const auto& [id, token] : before.tokens) {
        const auto found = after.tokens.find(id);
        if ((found == after.tokens.end() || found->second != token) && count++ == 0) {
            first = fmt::format(R"(token {} is "{}" in the original and {} in the copy)", id, excerpt(token),
                                found == after.tokens.end() ? "absent" : '"' + excerpt(found->second) + '"');
        }
    }
    if (count > 0) {
        changes.add(fmt::format("tokenizer.json differs in {}: {}.", countText(count, "token"), first));
    } else if (after.tokens.size() > before.tokens.size()) {
        // Loading adds those that only tokenizer_config.json lists.
        changes.add(fmt::format("The copy's tokenizer.json adds {}.",
                                countText(after.tokens.size() - before.tokens.size(), "token")),
                    Severity::Note);
    }
    if (before.mergesHash != after.mergesHash)
        changes.add("The copy's tokenizer.json has other merges.");
}

/// `isRebuilt`: the copy was saved by transformers 5, which replaces the steps with its class's own, and
/// does the same to the original on loading it.
void compareOutlines(const TokenizerOutline& before, const TokenizerOutline& after, bool isRebuilt,
                     CompanionChanges& changes)
{
    compareVocabularies(before, after, changes);
    const auto compareText = [&](std::string_view what, std::string TokenizerOutline::* text, bool isGrave) {
        if (before.*text != after.*text) {
            changes.addEntry(fastTokenizerFile, what, (before.*text).empty() ? "absent" : before.*text,
                             after.*text, isGrave ? Severity::Warning : Severity::Note);
        }
    };
    compareText("the splitting of text", &TokenizerOutline::steps, !isRebuilt);
    compareText("what is put around a text", &TokenizerOutline::framing, !before.framing.empty());
    // Calibration leaves its limit behind, which then cuts long prompts.
    compareText("the length to truncate at", &TokenizerOutline::truncation, !after.truncation.empty());
}

void compareSlowTokenizers(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    for (const std::string_view name : slowTokenizerFiles) {
        const auto before = companionFile(original, name);
        const auto after = companionFile(other, name);
        if (before && !after && !companionFile(other, fastTokenizerFile))
            changes.add(fmt::format("The original has a {}, and the copy has none.", name));
        if (!before || !after)
            continue;
        const auto content = [&](const ByteSource& file) {
            std::string text = companionText(file);
            if (name.ends_with(".txt"))
                std::erase(text, '\r');
            // The first line of merges.txt names the version that wrote it.
            return text.starts_with("#version") ? text.substr(text.find('\n') + 1) : text;
        };
        if (content(*before) != content(*after) &&
            (!name.ends_with(".json") || companionJson(original, name) != companionJson(other, name)))
            changes.add(fmt::format("The copy's {} differs from the original's.", name));
    }
}

/// A special token is its text, or an object that has it; either file may hold it.
Config tokenizerSetting(const std::array<Config, 2>& files, std::string_view key)
{
    for (const Config& file : files) {
        if (const Config& value = configMember(file, key); !value.is_null())
            return value.is_object() ? configMember(value, "content") : value;
    }
    return {};
}

std::array<Config, 2> tokenizerSettings(const Checkpoint& checkpoint)
{
    return {companionJson(checkpoint, "tokenizer_config.json"),
            companionJson(checkpoint, "special_tokens_map.json")};
}

} // namespace

void compareTokenizers(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    if (hasTokenizer(original) && !hasTokenizer(other)) {
        // A GGUF without one was written to hold weights only, like a lone file.
        if (hasCompanionFiles(other) || isGgufFile(other)) {
            changes.add("The original has a tokenizer, and the copy has none.",
                        isGgufFile(other) && !isGgufFile(original) ? Severity::Note : Severity::Warning);
        }
        return;
    }
    if (isGgufFile(original) && isGgufFile(other))
        compareMetadata(original, other, "tokenizer.ggml.", changes);
    if (!hasCompanionFiles(original) || !hasCompanionFiles(other))
        return;

    const auto ours = tokenizerSettings(original);
    const auto theirs = tokenizerSettings(other);
    for (const std::string_view key : {"bos_token", "eos_token", "pad_token", "unk_token", "add_bos_token",
                                       "add_eos_token", "model_max_length"}) {
        const Config before = tokenizerSetting(ours, key);
        const Config after = tokenizerSetting(theirs, key);
        if (!before.is_null() && before != after && (before.is_string() || !after.is_null())) {
            changes.addEntry("tokenizer_config.json", key, configText(before, -1),
                             after.is_null() ? "" : configText(after, -1));
        }
    }

    const auto before = companionFile(original, fastTokenizerFile);
    const auto after = companionFile(other, fastTokenizerFile);
    if (before && !after)
        changes.add("The original has a tokenizer.json, and the copy has none.");
    if (!before || !after) {
        compareSlowTokenizers(original, other, changes);
    } else if (before->size() != after->size() || companionText(*before) != companionText(*after)) {
        const bool isRebuilt = theirs[0].contains("backend") && !ours[0].contains("backend");
        compareOutlines(outlineTokenizer(*before), outlineTokenizer(*after), isRebuilt, changes);
    }
}

} // namespace quantloupe
