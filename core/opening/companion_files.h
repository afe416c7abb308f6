#pragma once

// The files beside a model's weights. Each function throws Error for a file that cannot be read.

#include "core/opening/checkpoint.h"

#include <map>

namespace quantloupe {

bool isGgufFile(const Checkpoint& checkpoint);
/// The files that a demo has in place of a folder: their text, by name. Empty for any other model.
const std::map<std::string, std::string>& generatedFiles(const Checkpoint& checkpoint);
/// Whether files beside the weights belong to the model. A lone file has none, and a GGUF needs none.
bool hasCompanionFiles(const Checkpoint& checkpoint);
/// Null if the model has no such file.
std::shared_ptr<const ByteSource> companionFile(const Checkpoint& checkpoint, std::string_view name);
/// JSON's null if the model has no such file.
Config companionJson(const Checkpoint& checkpoint, std::string_view name);
/// The whole file. Throws Error past a size that no tokenizer has.
std::string companionText(const ByteSource& file);
/// Also of a lone file of weights that takes the config beside it, and so needs the tokenizer that lies
/// there.
fs::path sideFolderOf(const Checkpoint& checkpoint);
/// The one that loaders use comes first. A multimodal model may have another for its processor.
std::vector<std::string> chatTemplatesOf(const Checkpoint& checkpoint);
/// From a config that has a list of named templates. Empty if it has none of that name.
std::string namedChatTemplate(const Config& config, std::string_view name);
/// Empty if it is absent.
std::string metadataText(const Checkpoint& checkpoint, const std::string& key);

} // namespace quantloupe
