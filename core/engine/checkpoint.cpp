#include "core/engine/checkpoint.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/gguf.h"
#include "core/engine/demo.h"
#include "core/engine/model_config.h"
#include "core/engine/model_files.h"
#include "core/layouts/layout.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

void abandonIfStopped(const std::stop_token& stop)
{
    if (stop.stop_requested())
        throw Cancelled();
}

/// Where a name is in two shards, the index says which counts.
void dropTwins(std::vector<StoredTensor>& stored, const ModelPart& model)
{
    const auto isIndexed = [&](const StoredTensor& tensor) {
        const auto entry = model.index.find(tensor.name);
        return entry != model.index.end() &&
               model.indexFile.parent_path() / entry->second == tensor.source->name();
    };
    std::ranges::stable_sort(stored, {}, &StoredTensor::name);
    std::vector<StoredTensor> distinct;
    for (StoredTensor& tensor : stored) {
        if (distinct.empty() || distinct.back().name != tensor.name) {
            distinct.push_back(std::move(tensor));
        } else if (isIndexed(tensor)) {
            distinct.back() = std::move(tensor);
        } else if (!model.index.contains(tensor.name)) {
            throw inputError("\"{}\" is in both {} and {}, and no index says which counts.",
                             excerpt(tensor.name), distinct.back().source->name(), tensor.source->name());
        }
    }
    stored = std::move(distinct);
}

/// `stored` is sorted by name.
void requireIndexedTensors(const std::vector<StoredTensor>& stored, const ModelPart& model)
{
    for (const auto& [name, shard] : model.index) {
        if (!std::ranges::binary_search(stored, name, {}, &StoredTensor::name)) {
            throw inputError("{} puts \"{}\" in {}, but no shard holds it.", model.indexFile.string(),
                             excerpt(name), shard);
        }
    }
}

ContainerContents readPart(Checkpoint& checkpoint, const ModelPart& part, const std::stop_token& stop)
{
    ContainerContents all;
    for (std::size_t index = 0; index < part.weights.size(); ++index) {
        const auto file = openFile(part.weights[index]);
        const ContainerFormat& format = identifyContainer(file);
        ContainerContents contents = format.read(file);
        if (format.name == ggufFormatName)
            requireGgufPartInPlace(*file, contents, {index, part.weights.size(), all.tensors.size()});
        checkpoint.container = format.name;
        checkpoint.files.push_back(part.weights[index]);
        checkpoint.fileBytes += file->size();
        all.metadata.merge(contents.metadata);
        std::ranges::move(contents.tensors, std::back_inserter(all.tensors));
        abandonIfStopped(stop);
    }
    dropTwins(all.tensors, part);
    requireIndexedTensors(all.tensors, part);
    for (StoredTensor& tensor : all.tensors)
        tensor.name.insert(0, part.prefix);
    return all;
}

void addTensors(Checkpoint& checkpoint, ContainerContents contents, CheckpointPart part,
                const std::string& source)
{
    part.arrays = contents.tensors;
    if (!std::ranges::is_sorted(part.arrays, {}, &StoredTensor::name))
        std::ranges::sort(part.arrays, {}, &StoredTensor::name);
    Assembly assembly(std::move(contents.tensors), *part.config, contents.metadata, part.isPartial);
    assembleTensors(assembly, source);
    std::ranges::move(assembly.takeTensors(), std::back_inserter(checkpoint.tensors));
    std::ranges::move(assembly.takeFindings(), std::back_inserter(checkpoint.findings));
    checkpoint.metadata.merge(contents.metadata);
    checkpoint.parts.push_back(std::move(part));
}

void readModel(Checkpoint& checkpoint, const std::string& name, const std::stop_token& stop)
{
    const ModelFiles model = locateModel(name);
    checkpoint.title = model.title;
    checkpoint.folder = model.folder;
    checkpoint.findings = model.notes;
    checkpoint.config = std::make_shared<Config>(Config::object());
    for (const ModelPart& part : model.parts) {
        ContainerContents contents = readPart(checkpoint, part, stop);
        // Other files describe themselves; a config beside them is that of the model they were made from.
        const bool hasConfig = checkpoint.container == "safetensors" || checkpoint.container == "pytorch";
        const auto config = std::make_shared<Config>(
            hasConfig ? readModelConfig(part.folder, contents.metadata) : Config::object());
        addTensors(checkpoint, std::move(contents),
                   {.prefix = part.prefix, .config = config, .isPartial = part.isLoneShard},
                   part.prefix.empty() ? name : part.folder.string());
        if (part.prefix.empty())
            checkpoint.config = config;
        else if (const Config& settings = quantizationSettings(*config); !settings.is_null())
            checkpoint.metadata[part.prefix + "quantization_config"] = configText(settings, -1);
        abandonIfStopped(stop);
    }
}

void generateDemo(Checkpoint& checkpoint, Demo demo)
{
    checkpoint.title = demo.title;
    checkpoint.container = "generated";
    checkpoint.config = demo.config;
    for (const StoredTensor& tensor : demo.contents.tensors)
        checkpoint.fileBytes += tensor.bytes();
    addTensors(checkpoint, std::move(demo.contents), {.config = checkpoint.config}, checkpoint.title);
}

std::string_view nameOfTensor(const std::shared_ptr<const Tensor>& tensor)
{
    return tensor->info().name;
}

} // namespace

std::shared_ptr<const Checkpoint> Checkpoint::open(const std::string& name, const std::stop_token& stop)
{
    auto checkpoint = std::make_shared<Checkpoint>();
    if (std::optional<Demo> demo = findDemo(name))
        generateDemo(*checkpoint, std::move(*demo));
    else
        readModel(*checkpoint, name, stop);
    abandonIfStopped(stop);
    std::ranges::sort(checkpoint->tensors, naturalLess, nameOfTensor);
    return checkpoint;
}

const StoredTensor* CheckpointPart::find(std::string_view name) const
{
    const auto array = std::ranges::lower_bound(arrays, name, {}, &StoredTensor::name);
    return array != arrays.end() && array->name == name ? &*array : nullptr;
}

const Tensor* Checkpoint::find(std::string_view tensorName) const
{
    const auto tensor = std::ranges::lower_bound(tensors, tensorName, naturalLess, nameOfTensor);
    return tensor != tensors.end() && nameOfTensor(*tensor) == tensorName ? tensor->get() : nullptr;
}

bool TensorFilter::accepts(const std::string& name) const
{
    const auto matches = [&](const std::string& glob) { return matchesGlob(name, glob); };
    return (include.empty() || std::ranges::any_of(include, matches)) &&
           std::ranges::none_of(exclude, matches);
}

std::vector<const Tensor*> TensorFilter::select(const Checkpoint& checkpoint) const
{
    std::vector<const Tensor*> chosen;
    for (const auto& tensor : checkpoint.tensors) {
        if (accepts(tensor->info().name))
            chosen.push_back(tensor.get());
    }
    if (chosen.empty() && !checkpoint.tensors.empty()) {
        throw usageError(
            "--include and --exclude leave no tensor of {}; a pattern must match a whole name, such as {}.",
            checkpoint.title, excerpt(checkpoint.tensors.front()->info().name));
    }
    return chosen;
}

std::vector<Finding> TensorFilter::select(std::vector<Finding> findings) const
{
    std::erase_if(findings,
                  [&](const Finding& finding) { return finding.tensor && !accepts(*finding.tensor); });
    return findings;
}

} // namespace quantloupe
