#include "core/base/text.h"
#include "core/compare/companion_changes.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// A config has one template, or a list of named ones.
std::string defaultChatTemplate(const Config& config)
{
    if (const Config& list = configMember(config, "chat_template"); list.is_array()) {
        for (const Config& entry : list) {
            if (configString(entry, "name") == "default")
                return configString(entry, "template");
        }
    }
    return configString(config, "chat_template");
}

/// The one that loaders use comes first. A multimodal model may have another for its processor.
std::vector<std::string> chatTemplatesOf(const Checkpoint& checkpoint)
{
    const auto file = companionFile(checkpoint, "chat_template.jinja");
    std::vector<std::string> templates{
        metadataText(checkpoint, "tokenizer.chat_template"), file ? companionText(*file) : "",
        defaultChatTemplate(companionJson(checkpoint, "tokenizer_config.json")),
        defaultChatTemplate(companionJson(checkpoint, "chat_template.json"))};
    for (std::string& text : templates) {
        if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
            text.erase(0, mark.size());
        // Jinja reads every line ending as \n, and drops a last one.
        std::erase(text, '\r');
        if (text.ends_with('\n'))
            text.pop_back();
    }
    std::erase(templates, "");
    return templates;
}

} // namespace

void compareChatTemplates(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    const std::vector<std::string> before = chatTemplatesOf(original);
    const std::vector<std::string> after = chatTemplatesOf(other);
    if (before.empty())
        return;
    if (after.empty()) {
        if (hasCompanionFiles(other) || !metadataText(other, "tokenizer.ggml.tokens").empty())
            changes.add("The original has a chat template, and the copy has none.");
        return;
    }
    if (std::ranges::find(before, after.front()) != before.end())
        return;
    const std::string_view ours = before.front();
    const std::string_view theirs = after.front();
    const auto at = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
    changes.add(
        fmt::format(R"(The chat template differs from line {} on: "{}" in the original, "{}" in the copy.)",
                    std::ranges::count(ours.substr(0, at), '\n') + 1, excerpt(ours.substr(at)),
                    excerpt(theirs.substr(at))));
}

} // namespace quantloupe
