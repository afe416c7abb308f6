#include "core/opening/companion_files.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/containers/gguf.h"
#include "core/opening/demo.h"
#include "core/opening/demo_tokenizer.h"
#include "core/opening/file_names.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Gemma's tokenizer.json, among the largest, has 32 MiB.
constexpr std::uint64_t maxCompanionBytes = std::uint64_t{128} << 20;

fs::path companionPath(const Checkpoint& checkpoint, std::string_view name)
{
    if (checkpoint.folder.empty() || isGgufFile(checkpoint))
        return {};
    const fs::path path = inAnyCase(checkpoint.folder / name);
    return entryKindOf(path) == EntryKind::File ? path : fs::path();
}

} // namespace

bool isGgufFile(const Checkpoint& checkpoint)
{
    return checkpoint.container == ggufFormatName;
}

const std::map<std::string, std::string>& generatedFiles(const Checkpoint& checkpoint)
{
    static const std::map<std::string, std::string> none;
    return checkpoint.container == demoContainer ? demoTokenizerFiles() : none;
}

bool hasCompanionFiles(const Checkpoint& checkpoint)
{
    return (!checkpoint.folder.empty() && !isGgufFile(checkpoint)) || checkpoint.container == demoContainer;
}

std::shared_ptr<const ByteSource> companionFile(const Checkpoint& checkpoint, std::string_view name)
{
    const auto& generated = generatedFiles(checkpoint);
    if (const auto file = generated.find(std::string(name)); file != generated.end())
        return memoryView(file->first, std::as_bytes(std::span(file->second)));
    const fs::path path = companionPath(checkpoint, name);
    return path.empty() ? nullptr : openFile(path);
}

Config companionJson(const Checkpoint& checkpoint, std::string_view name)
{
    const auto& generated = generatedFiles(checkpoint);
    if (const auto file = generated.find(std::string(name)); file != generated.end())
        return parseConfig(file->second, file->first);
    const fs::path path = companionPath(checkpoint, name);
    return path.empty() ? Config() : readConfig(path);
}

std::string companionText(const ByteSource& file)
{
    if (file.size() > maxCompanionBytes) {
        throw inputError("{} has {}, past the limit of {} for a tokenizer or a template.", file.name(),
                         bytesText(file.size()), bytesText(maxCompanionBytes));
    }
    return file.readText(0, file.size());
}

fs::path sideFolderOf(const Checkpoint& checkpoint)
{
    if (!checkpoint.folder.empty() || checkpoint.files.empty() || !checkpoint.model.isForTransformers())
        return checkpoint.folder;
    return checkpoint.files.front().has_parent_path() ? checkpoint.files.front().parent_path() : ".";
}

std::vector<std::string> chatTemplatesOf(const Checkpoint& checkpoint)
{
    const auto file = companionFile(checkpoint, "chat_template.jinja");
    std::vector<std::string> templates{metadataText(checkpoint, "tokenizer.chat_template"),
                                       file ? companionText(*file) : ""};
    for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
        const Config config = companionJson(checkpoint, name);
        templates.push_back(namedChatTemplate(config, "default"));
        templates.push_back(configString(config, "chat_template"));
    }
    for (std::string& text : templates)
        text = std::string(withoutByteOrderMark(text));
    std::erase(templates, "");
    return templates;
}

std::string namedChatTemplate(const Config& config, std::string_view name)
{
    for (const Config& entry : configMember(config, "chat_template")) {
        if (configString(entry, "name") == name)
            return configString(entry, "template");
    }
    return {};
}

std::string metadataText(const Checkpoint& checkpoint, const std::string& key)
{
    const auto entry = checkpoint.metadata.find(key);
    return entry == checkpoint.metadata.end() ? std::string() : entry->second;
}

} // namespace quantloupe
