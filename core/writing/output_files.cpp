#include "core/writing/output_files.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/safetensors.h"
#include "core/containers/shard_index.h"
#include "core/engine/file_names.h"
#include "core/writing/model_folder.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Keeps a shard's header well under the format's limit.
constexpr std::size_t maxShardArrays = 100'000;

std::vector<OutputShard> cutIntoShards(WriteJob& job, std::uint64_t maxShardBytes)
{
    std::vector<OutputShard> shards(1);
    std::size_t arrays = 0;
    for (std::size_t index = 0; index < job.units.size(); ++index) {
        const WriteUnit& unit = job.units[index];
        std::uint64_t bytes = 0;
        for (const StoredTensor& array : unit.arrays)
            bytes += array.bytes();
        const bool overflows =
            shards.back().tensorBytes + bytes > maxShardBytes || arrays + unit.arrays.size() > maxShardArrays;
        if (overflows && arrays > 0 && !job.isSingleFile) {
            shards.push_back({.first = index});
            arrays = 0;
        }
        OutputShard& shard = shards.back();
        shard.units = std::span(job.units).subspan(shard.first, shard.units.size() + 1);
        shard.tensorBytes += bytes;
        shard.cost += unit.cost;
        arrays += unit.arrays.size();
    }
    if (shards.size() > maxShards) {
        throw usageError("Shards of {} would make {}, and the most is {}; give a larger --shard-size.",
                         bytesText(maxShardBytes), countText(shards.size(), "file"), countText(maxShards));
    }
    return shards;
}

void layOutShard(OutputShard& shard, const Metadata& metadata)
{
    std::vector<StoredTensor> arrays;
    for (WriteUnit& unit : shard.units)
        std::ranges::move(unit.arrays, std::back_inserter(arrays));
    shard.header = layOutSafetensors(arrays, metadata);
    auto placed = arrays.begin();
    for (WriteUnit& unit : shard.units) {
        for (StoredTensor& array : unit.arrays)
            array = std::move(*placed++);
    }
}

SmallFile textFile(std::string_view name, const std::string& text)
{
    const auto bytes = std::as_bytes(std::span(text));
    return {std::string(name), memorySource(std::string(name), {bytes.begin(), bytes.end()})};
}

/// Throws if two arrays have one name, since a loader would see only one of them.
std::string indexOfShards(std::span<const OutputShard> shards)
{
    std::vector<ShardIndexEntry> index;
    std::uint64_t bytes = 0;
    for (const OutputShard& shard : shards) {
        bytes += shard.tensorBytes;
        for (const WriteUnit& unit : shard.units) {
            for (const StoredTensor& array : unit.arrays)
                index.emplace_back(array.name, shard.name);
        }
    }
    // Merging is quick on names that come in runs.
    std::ranges::stable_sort(index, {}, &ShardIndexEntry::first);
    if (const auto twin = std::ranges::adjacent_find(index, {}, &ShardIndexEntry::first); twin != index.end())
        throw inputError("The output would hold two arrays named {}.", excerpt(twin->first));
    return shards.size() > 1 ? shardIndexText(index, bytes) : "";
}

} // namespace

std::vector<WrittenFile> OutputFiles::list() const
{
    std::vector<WrittenFile> files;
    files.reserve(shards.size() + smallFiles.size());
    for (const OutputShard& shard : shards)
        files.push_back({shard.name, shard.bytes()});
    for (const SmallFile& file : smallFiles)
        files.push_back({file.name, file.content->size()});
    return files;
}

std::vector<std::uint64_t> OutputFiles::shardSizes() const
{
    std::vector<std::uint64_t> sizes;
    sizes.reserve(shards.size());
    for (const OutputShard& shard : shards)
        sizes.push_back(shard.bytes());
    return sizes;
}

OutputFiles layOutFiles(const Checkpoint& input, WriteJob& job, const WriteOptions& options)
{
    OutputFiles files{cutIntoShards(job, options.maxShardBytes)};
    for (std::size_t index = 0; index < files.shards.size(); ++index) {
        files.shards[index].name = shardFileName(index, files.shards.size());
        layOutShard(files.shards[index], job.metadata);
    }
    for (const std::filesystem::path& name : companionFiles(input, options.output))
        files.smallFiles.push_back({name.string(), openFile(input.folder / name)});
    if (job.config && !job.config->empty())
        files.smallFiles.push_back(textFile(configFileName, configText(*job.config)));
    if (const std::string index = indexOfShards(files.shards); !index.empty())
        files.smallFiles.push_back(textFile(shardIndexFileName, index));
    return files;
}

} // namespace quantloupe
