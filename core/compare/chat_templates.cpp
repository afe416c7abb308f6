#include "core/base/text.h"
#include "core/compare/companion_changes.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// Jinja reads every line ending as \n, and drops a last one.
std::vector<std::string> chatTemplatesAsRead(const Checkpoint& checkpoint)
{
    std::vector<std::string> templates = chatTemplatesOf(checkpoint);
    for (std::string& text : templates) {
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
    const std::vector<std::string> before = chatTemplatesAsRead(original);
    const std::vector<std::string> after = chatTemplatesAsRead(other);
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
