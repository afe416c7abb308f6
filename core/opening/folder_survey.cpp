#include "core/opening/folder_survey.h"

#include "core/base/file_tree.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/container.h"
#include "core/opening/file_names.h"

#include <array>
#include <set>

namespace quantloupe {
namespace {

bool isTrainingLeftover(const std::string& name)
{
    constexpr std::array starts{"training_args", "optimizer", "rng_state", "random_states",
                                "scheduler",     "scaler.",   "tokenizer", "openvino"};
    const bool isPickleOrData = !name.ends_with(".safetensors") && !name.ends_with(".gguf");
    return name.starts_with('.') || name == "imatrix.gguf" || name.ends_with("importance.safetensors") ||
           name.ends_with("optim_states.pt") ||
           (isPickleOrData &&
            std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); }));
}

/// Lower is likelier: the names that libraries write, then safetensors, then GGUF, then what is no variant
/// such as fp16, then an index before a single file before loose shards before a misnumbered one.
std::tuple<int, bool, bool, bool, int> precedence(const fs::path& file)
{
    const std::string name = lowerName(file);
    const bool isIndex = hasShardIndexName(file);
    const std::optional<ShardName> shard = parseShardName(name);
    const std::string stem = (shard ? shard->before.substr(0, shard->before.size() - 1) : name);
    const bool isUsual =
        isAmong(stem.substr(0, stem.find('.')), {"model", "pytorch_model", "diffusion_pytorch_model"});
    const bool isVariant = isUsual && std::ranges::count(name, '.') > (isIndex ? 3 : 1);
    const int looseness = shard ? 1 : (contains(name, "-of-") ? 2 : 0);
    // A projector serves the model beside it.
    return {(isUsual ? 0 : 1) + (contains(name, "mmproj") ? 1 : 0), !contains(name, ".safetensors"),
            !name.ends_with(".gguf"), isVariant, isIndex ? 0 : 1 + looseness};
}

bool hasOnnxName(const fs::path& file)
{
    return lowerName(file).ends_with(".onnx");
}

bool hasCheckpointContent(const fs::path& file)
{
    try {
        identifyContainer(openFile(file));
        return true;
    } catch (const ReadObstacle&) {
        return true; // Opening it says what is in the way.
    } catch (const Error&) {
        return false;
    }
}

} // namespace

std::vector<fs::path> modelsIn(const fs::path& folder)
{
    std::vector<fs::path> files = folderEntries(folder);
    std::erase_if(files, [&](const fs::path& file) {
        return isTrainingLeftover(lowerName(file)) || hasOnnxName(file) ||
               entryKindOf(file) == EntryKind::Folder;
    });

    // Opening every file is slow on a network, so content decides only where no name does.
    constexpr std::size_t mostFilesOpened = 200;
    const auto isNamed = [](const fs::path& file) {
        return hasContainerExtension(file) || hasShardIndexName(file);
    };
    const bool byContent = std::ranges::none_of(files, isNamed) && files.size() <= mostFilesOpened;

    std::multimap<decltype(precedence({})), fs::path> ranked;
    std::set<std::string> shardSets;
    for (const fs::path& file : files) {
        const std::optional<ShardName> shard = parseShardName(file);
        if ((byContent ? hasCheckpointContent(file) : isNamed(file)) &&
            (!shard || shardSets.insert(lowercase(shard->before + shard->after)).second)) {
            ranked.emplace(precedence(file), file);
        }
    }
    std::vector<fs::path> models;
    for (const auto& entry : ranked)
        models.push_back(entry.second);
    return models;
}

std::vector<fs::path> onnxModelsIn(const fs::path& folder)
{
    const auto directlyIn = [](const fs::path& place) {
        std::vector<fs::path> files = folderEntries(place);
        std::erase_if(files, [](const fs::path& file) {
            return !hasOnnxName(file) || lowerName(file).starts_with('.') ||
                   entryKindOf(file) == EntryKind::Folder;
        });
        return files;
    };
    const std::vector<fs::path> files = directlyIn(folder);
    return files.empty() ? directlyIn(inAnyCase(folder / "onnx")) : files;
}

} // namespace quantloupe
