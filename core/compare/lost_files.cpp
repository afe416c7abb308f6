// Files besides the weights, config and tokenizer that a loader needs.

#include "core/base/text.h"
#include "core/compare/companion_changes.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

namespace quantloupe {
namespace {

/// The Python files that a config's `auto_map` names in the model's own folder.
void addCodeFiles(const Config& config, std::set<std::string>& files)
{
    // An entry is "file.Class" or a list of those. Iterating over a string gives that string.
    for (const Config& entry : configMember(config, "auto_map")) {
        for (const Config& item : entry) {
            const std::string name = item.is_string() ? item.get<std::string>() : "";
            if (contains(name, ".") && !contains(name, "/") && !contains(name, "--"))
                files.insert(name.substr(0, name.find('.')) + ".py");
        }
    }
}

} // namespace

void findLostFiles(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes)
{
    // Without a config, the copy is for a runtime that reads only weights.
    if (!hasCompanionFiles(original) || !companionFile(other, "config.json"))
        return;
    const auto require = [&](std::string_view name, std::string_view purpose) {
        if (companionFile(original, name) && !companionFile(other, name))
            changes.add(fmt::format("The copy lacks {}, which {}.", excerpt(name), purpose));
    };

    // A copy of the language model alone takes only text.
    if (other.model.hasTower || !original.model.hasTower) {
        // transformers 5 saves the settings of all processors in this one file.
        const Config processor = companionJson(other, "processor_config.json");
        if (!processor.contains("image_processor") && !processor.contains("feature_extractor"))
            require("preprocessor_config.json", "says how to prepare images or sound");
        if (!processor.contains("video_processor"))
            require("video_preprocessor_config.json", "says how to prepare videos");
        require("processor_config.json", "says how to join images or sound with text");
    }
    require("modules.json", "tells sentence-transformers how to pool the outputs");

    std::set<std::string> code;
    addCodeFiles(*other.config, code);
    addCodeFiles(companionJson(other, "tokenizer_config.json"), code);
    for (const std::string& name : code)
        require(name, "its auto_map names");
}

} // namespace quantloupe
