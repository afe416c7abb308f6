#include "core/writing/model_folder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/containers/gguf.h"
#include "core/hub/hub_name.h"
#include "core/layouts/own_metadata.h"
#include "core/opening/file_names.h"
#include "core/writing/plain_form.h"
#include "core/writing/side_files.h"

namespace quantloupe {
namespace {

fs::path configFileOf(const Checkpoint& checkpoint)
{
    return inAnyCase(checkpoint.folder / configFileName);
}

/// A folder without a config may be any folder, of any size, that holds a weight file.
bool hasModelFolder(const Checkpoint& checkpoint)
{
    return !checkpoint.folder.empty() && isTaken(configFileOf(checkpoint));
}

bool isSamePlace(const fs::path& a, const fs::path& b)
{
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
}

std::string_view weightsStem(bool isWholeModel)
{
    return isWholeModel ? "model" : "tensors";
}

bool isOurWeightFile(const fs::path& file)
{
    return hasShardFileName(file, true) || hasShardFileName(file, false);
}

/// A subfolder of the model, such as `2_Dense`, is part of the input unless it is an earlier output.
bool isPartOfInput(const Checkpoint& input, const fs::path& output, const std::vector<fs::path>& entries)
{
    std::error_code ignored;
    const auto holdsInput = [&](const fs::path& file) {
        return isSamePlace(fs::absolute(file).parent_path(), output) ||
               isSamePlace(fs::canonical(file, ignored).parent_path(), output);
    };
    const auto weights = std::ranges::find_if(entries, isOurWeightFile);
    if (std::ranges::any_of(input.files, holdsInput))
        return true;
    return hasModelFolder(input) && (holdsInput(configFileOf(input)) ||
                                     (!entries.empty() && isSamePlace(output / "..", input.folder) &&
                                      (weights == entries.end() || !wasWrittenByUs(*weights))));
}

Error holdsInputError(const fs::path& folder)
{
    return outputError("{} holds the input or a part of it, which is never replaced; choose another folder.",
                       folder.string());
}

} // namespace

Metadata outputMetadata(const Checkpoint& input)
{
    // A GGUF's keys describe that file to llama.cpp, and would be wrong of any other.
    Metadata metadata = input.container == ggufFormatName ? Metadata() : input.metadata;
    std::erase_if(metadata, [](const auto& entry) {
        return contains(lowercase(entry.first), "quantiz") || contains(lowercase(entry.first), "hash");
    });
    dropTensorDescriptions(metadata);
    metadata["format"] = "pt"; // transformers refuses metadata without it.
    metadata[writerKey] = fmt::format("quantloupe {}", version());
    return metadata;
}

bool wasWrittenByUs(const fs::path& file)
{
    try {
        const auto source = openFile(file);
        return identifyContainer(source).read(source).metadata[writerKey].starts_with("quantloupe");
    } catch (const Error&) {
        return false;
    }
}

bool isEmptyOrEarlierOutput(const fs::path& folder)
{
    const std::vector<fs::path> entries = folderEntries(folder);
    const auto weights = std::ranges::find_if(entries, isOurWeightFile);
    return entries.empty() || std::ranges::any_of(entries, isPartialOutput) ||
           (weights != entries.end() && wasWrittenByUs(*weights));
}

void requireOutputFolder(const Checkpoint& input, const fs::path& output, bool force,
                         const std::vector<fs::path>& ours)
{
    if (output.empty())
        throw usageError("The output folder has no name.");
    requireLocalOutput(output.string());
    if (lowerName(output).ends_with(".onnx"))
        throw usageError("Cannot write {}: quantloupe reads ONNX, but does not write it.", output.string());
    std::error_code ignored;
    if (!isTaken(output))
        return;
    if (!fs::is_directory(output, ignored))
        throw outputError("Cannot write {}: it exists, and is not a folder.", output.string());
    std::vector<fs::path> entries = folderEntries(output);
    std::erase_if(entries, [&](const fs::path& entry) {
        return isPartialOutput(entry) || std::ranges::find(ours, entry.filename()) != ours.end();
    });
    if (isPartOfInput(input, output, entries))
        throw holdsInputError(output);
    if (!entries.empty() && !force)
        throw outputError("{} is not empty; add --force to replace the checkpoint in it.", output.string());
}

void requireOutsideOf(const Checkpoint& input, const fs::path& folder)
{
    std::error_code absent;
    const std::string start = (fs::canonical(folder, absent) / "").string();
    if (absent)
        return;
    for (const fs::path& file : input.files) {
        if (fs::canonical(file, absent).string().starts_with(start))
            throw holdsInputError(folder);
    }
}

std::string shardFileName(std::size_t index, std::size_t count, bool isWholeModel)
{
    const std::string_view stem = weightsStem(isWholeModel);
    return count == 1 ? fmt::format("{}.safetensors", stem)
                      : fmt::format("{}-{:05}-of-{:05}.safetensors", stem, index + 1, count);
}

std::string shardIndexFileName(bool isWholeModel)
{
    return shardFileName(0, 1, isWholeModel) + ".index.json";
}

bool hasShardFileName(const fs::path& file, bool isWholeModel)
{
    const std::string name = lowerName(file);
    // A second dot marks a variant, as in `model-00001-of-00002.fp16.safetensors`.
    return name == shardFileName(0, 1, isWholeModel) ||
           (matchesGlob(name, fmt::format("{}-[0-9]*-of-*[0-9].safetensors", weightsStem(isWholeModel))) &&
            std::ranges::count(name, '.') == 1);
}

} // namespace quantloupe
