#include "core/engine/model_folder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/model_files.h"

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

/// Larger files are weights or data under a name that we do not know.
constexpr std::uintmax_t maxCompanionBytes = std::uintmax_t{256} << 20;

bool isQuantizationSettings(const std::string& name)
{
    return name == "hf_quant_config.json" || name == "quantize_config.json" || name == "quant_config.json" ||
           name == "quantization_config.json" || name == "recipe.yaml";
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
            fs::is_regular_file(file, ignored) && fs::file_size(file, ignored) <= maxCompanionBytes &&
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
    for (const fs::path& file : input.files) {
        if (isSamePlace(fs::absolute(file).parent_path(), output) ||
            isSamePlace(fs::canonical(file, ignored).parent_path(), output)) {
            throw outputError("{} holds the input, which is never replaced; choose another folder.",
                              output.string());
        }
    }
    std::vector<fs::path> stale;
    for (const fs::path& entry : folderEntries(output)) {
        const std::string name = entry.filename().string();
        if (!force)
            throw outputError("{} is not empty; add --force to replace the checkpoint in it.",
                              output.string());
        if (name == shardIndexFileName || name == shardFileName(0, 1) || name == "config.json" ||
            matchesGlob(name, "model-[0-9]*-of-[0-9]*.safetensors") || isQuantizationSettings(name)) {
            stale.emplace_back(name);
        }
    }
    return stale;
}

std::string shardFileName(std::size_t index, std::size_t count)
{
    return count == 1 ? "model.safetensors"
                      : fmt::format("model-{:05}-of-{:05}.safetensors", index + 1, count);
}

} // namespace quantloupe
