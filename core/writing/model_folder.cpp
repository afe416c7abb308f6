#include "core/writing/model_folder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/containers/gguf.h"
#include "core/engine/file_names.h"
#include "core/layouts/own_metadata.h"

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

/// Larger files are weights or data under a name that we do not know.
constexpr std::uintmax_t maxCompanionBytes = std::uintmax_t{256} << 20;

bool isQuantizationSettings(const std::string& name)
{
    return name == "hf_quant_config.json" || name == "quantize_config.json" || name == "quant_config.json" ||
           name == "quantization_config.json";
}

bool holdsWeights(const fs::path& file)
{
    return hasContainerExtension(file) || contains(lowerName(file), ".index.") ||
           isAmong(lowercase(file.extension().string()),
                   {".onnx", ".onnx_data", ".msgpack", ".ot", ".tflite", ".incomplete"});
}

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

bool mayBelongToModel(const fs::path& entry, const fs::path& output)
{
    return !lowerName(entry).starts_with('.') && !isPartialOutput(entry) && !isSamePlace(entry, output);
}

/// A subfolder with weights is another model, or another form of this one.
bool isCompanionFolder(const fs::path& folder)
{
    return std::ranges::none_of(folderEntries(folder), holdsWeights);
}

bool isOurWeightFile(const fs::path& file)
{
    const std::string name = lowerName(file);
    return name == shardFileName(0, 1) || matchesGlob(name, "model-[0-9]*-of-[0-9]*.safetensors");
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

std::vector<fs::path> companionFiles(const Checkpoint& checkpoint, const fs::path& output)
{
    if (!hasModelFolder(checkpoint))
        return {};
    std::vector<fs::path> companions;
    std::error_code ignored;
    const auto consider = [&](const fs::path& file, const fs::path& relative) {
        const std::string name = lowerName(file);
        if (mayBelongToModel(file, output) && !holdsWeights(file) && !isQuantizationSettings(name) &&
            name != "recipe.yaml" && fs::is_regular_file(file, ignored) &&
            fs::file_size(file, ignored) <= maxCompanionBytes &&
            std::ranges::find(checkpoint.files, file) == checkpoint.files.end()) {
            companions.push_back(relative);
        }
    };
    for (const fs::path& entry : folderEntries(checkpoint.folder)) {
        const fs::path name = entry.filename();
        if (lowerName(entry) != configFileName)
            consider(entry, name);
        if (mayBelongToModel(entry, output) && isCompanionFolder(entry)) {
            for (const fs::path& file : folderEntries(entry))
                consider(file, name / file.filename());
        }
    }
    return companions;
}

std::optional<Finding> noteFoldersLeftOut(const Checkpoint& checkpoint, const fs::path& output)
{
    if (!hasModelFolder(checkpoint))
        return std::nullopt;
    std::string names;
    for (const fs::path& entry : folderEntries(checkpoint.folder)) {
        if (mayBelongToModel(entry, output) && !isCompanionFolder(entry))
            names.append(names.empty() ? "" : ", ").append(entry.filename().string());
    }
    if (names.empty())
        return std::nullopt;
    return Finding{"folder-left-out", Severity::Note, std::nullopt,
                   fmt::format("Folders with weights of their own are not copied: {}.", excerpt(names))};
}

Metadata outputMetadata(const Checkpoint& input)
{
    // A GGUF's keys describe that file to llama.cpp, and would be wrong of any other.
    Metadata metadata = input.container == ggufFormatName ? Metadata() : input.metadata;
    std::erase_if(metadata, [](const auto& entry) {
        return contains(lowercase(entry.first), "quantiz") || contains(lowercase(entry.first), "hash");
    });
    metadata["format"] = "pt"; // transformers refuses metadata without it.
    metadata[writerKey] = fmt::format("quantloupe {}", version());
    return metadata;
}

void copyInto(OutputFile& file, const ByteSource& source)
{
    constexpr std::uint64_t step = std::uint64_t{1} << 20;
    for (std::uint64_t at = 0; at < source.size(); at += step)
        file.write(at, source.readText(at, std::min(step, source.size() - at)));
}

std::vector<fs::path> claimOutputFolder(const Checkpoint& input, const fs::path& output, bool force,
                                        const std::vector<fs::path>& ours)
{
    if (output.empty())
        throw usageError("The output folder has no name.");
    std::error_code ignored;
    if (!isTaken(output))
        return {};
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
    if (std::ranges::none_of(entries, isOurWeightFile))
        return {};

    std::ranges::stable_partition(entries, isOurWeightFile);
    std::vector<fs::path> stale;
    for (const fs::path& entry : entries) {
        const std::string name = lowerName(entry);
        if (isOurWeightFile(entry) || isAmong(name, {shardIndexFileName, configFileName}) ||
            isQuantizationSettings(name))
            stale.push_back(entry.filename());
    }
    return stale;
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

std::string shardFileName(std::size_t index, std::size_t count)
{
    return count == 1 ? "model.safetensors"
                      : fmt::format("model-{:05}-of-{:05}.safetensors", index + 1, count);
}

} // namespace quantloupe
