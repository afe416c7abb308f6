#include "core/writing/model_folder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/containers/gguf.h"
#include "core/engine/file_names.h"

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
    constexpr std::array foreign{".bin", ".pt",     ".pth",       ".ckpt",      ".gguf",
                                 ".h5",  ".keras",  ".onnx",      ".npz",       ".msgpack",
                                 ".ot",  ".tflite", ".onnx_data", ".incomplete"};
    const std::string extension = lowercase(file.extension().string());
    return hasContainerExtension(file) || contains(lowercase(file.filename().string()), ".index.") ||
           std::ranges::find(foreign, extension) != foreign.end();
}

bool isSamePlace(const fs::path& a, const fs::path& b)
{
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
}

/// A subfolder with weights is another model, or another form of this one.
bool isCompanionFolder(const fs::path& folder)
{
    return std::ranges::none_of(folderEntries(folder), holdsWeights);
}

constexpr const char* writerKey = "written_by";

bool isOurWeightFile(const fs::path& file)
{
    const std::string name = file.filename().string();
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
    return std::ranges::any_of(input.files, holdsInput) ||
           (!entries.empty() && isSamePlace(output / "..", input.folder) &&
            fs::exists(input.folder / "config.json", ignored) &&
            (weights == entries.end() || !wasWrittenByUs(*weights)));
}

} // namespace

std::vector<fs::path> companionFiles(const Checkpoint& checkpoint, const fs::path& output)
{
    // A model's folder has a config. One without may be any folder, of any size, that holds a weight file.
    if (checkpoint.folder.empty())
        return {};
    const std::vector<fs::path> top = folderEntries(checkpoint.folder);
    const auto isConfig = [](const fs::path& file) {
        return lowercase(file.filename().string()) == "config.json";
    };
    if (std::ranges::none_of(top, isConfig))
        return {};

    std::vector<fs::path> companions;
    std::error_code ignored;
    const auto consider = [&](const fs::path& file, const fs::path& relative) {
        const std::string name = lowercase(file.filename().string());
        if (!name.starts_with('.') && !holdsWeights(file) && !isQuantizationSettings(name) &&
            name != "recipe.yaml" && fs::is_regular_file(file, ignored) &&
            fs::file_size(file, ignored) <= maxCompanionBytes &&
            std::ranges::find(checkpoint.files, file) == checkpoint.files.end()) {
            companions.push_back(relative);
        }
    };
    for (const fs::path& entry : top) {
        const fs::path name = entry.filename();
        if (!isConfig(entry))
            consider(entry, name);
        if (!name.string().starts_with('.') && !isSamePlace(entry, output) && isCompanionFolder(entry)) {
            for (const fs::path& file : folderEntries(entry))
                consider(file, name / file.filename());
        }
    }
    return companions;
}

std::optional<Finding> noteFoldersLeftOut(const Checkpoint& checkpoint, const fs::path& output)
{
    std::string names;
    std::error_code ignored;
    if (checkpoint.folder.empty() || !fs::exists(checkpoint.folder / "config.json", ignored))
        return std::nullopt;
    for (const fs::path& entry : folderEntries(checkpoint.folder)) {
        const std::string name = entry.filename().string();
        if (!name.starts_with('.') && !isSamePlace(entry, output) && !isCompanionFolder(entry))
            names.append(names.empty() ? "" : ", ").append(name);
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

std::vector<fs::path> claimOutputFolder(const Checkpoint& input, const fs::path& output, bool force)
{
    if (output.empty())
        throw usageError("The output folder has no name.");
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(output, ignored)))
        return {};
    if (!fs::is_directory(output, ignored))
        throw outputError("Cannot write {}: it exists, and is not a folder.", output.string());
    std::vector<fs::path> entries = folderEntries(output);
    std::erase_if(entries, isStagingFolder);
    if (isPartOfInput(input, output, entries))
        throw outputError(
            "{} holds the input or a part of it, which is never replaced; choose another folder.",
            output.string());
    if (!entries.empty() && !force)
        throw outputError("{} is not empty; add --force to replace the checkpoint in it.", output.string());
    if (std::ranges::none_of(entries, isOurWeightFile))
        return {};

    std::vector<fs::path> stale;
    for (const fs::path& entry : entries) {
        const std::string name = entry.filename().string();
        if (isOurWeightFile(entry) || name == shardIndexFileName || name == "config.json" ||
            isQuantizationSettings(name))
            stale.emplace_back(name);
    }
    return stale;
}

std::string shardFileName(std::size_t index, std::size_t count)
{
    return count == 1 ? "model.safetensors"
                      : fmt::format("model-{:05}-of-{:05}.safetensors", index + 1, count);
}

} // namespace quantloupe
