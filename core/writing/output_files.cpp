#include "core/writing/output_files.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/containers/gguf_header.h"
#include "core/containers/safetensors.h"
#include "core/containers/shard_index.h"
#include "core/opening/companion_files.h"
#include "core/opening/file_names.h"
#include "core/scheduling/parallel.h"
#include "core/writing/model_folder.h"
#include "core/writing/plain_form.h"
#include "core/writing/text_search.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace quantloupe {
namespace {

/// These keep a shard's header well under the limits.
constexpr std::size_t maxShardArrays = 100'000;
constexpr std::uint64_t maxShardNameBytes = maxHeaderBytes / 4;

std::vector<OutputShard> cutIntoShards(WriteJob& job, std::uint64_t maxShardBytes)
{
    std::vector<OutputShard> shards(1);
    std::size_t arrays = 0;
    std::uint64_t namesOfShard = 0;
    for (std::size_t index = 0; index < job.units.size(); ++index) {
        const WriteUnit& unit = job.units[index];
        std::uint64_t bytes = 0;
        std::uint64_t names = 0;
        for (const StoredTensor& array : unit.arrays) {
            bytes += array.bytes();
            names += array.name.size();
        }
        const bool overflows = shards.back().tensorBytes + bytes > maxShardBytes ||
                               arrays + unit.arrays.size() > maxShardArrays ||
                               namesOfShard + names > maxShardNameBytes;
        if (overflows && arrays > 0 && !job.isSingleFile) {
            shards.push_back({.first = index});
            arrays = 0;
            namesOfShard = 0;
        }
        OutputShard& shard = shards.back();
        shard.units = std::span(job.units).subspan(shard.first, shard.units.size() + 1);
        shard.tensorBytes += bytes;
        shard.cost += unit.cost;
        arrays += unit.arrays.size();
        namesOfShard += names;
    }
    if (shards.size() > maxShards) {
        throw usageError("Shards of {} would make {}, and the most is {}; give a larger --shard-size.",
                         bytesText(maxShardBytes), countText(shards.size(), "file"), countText(maxShards));
    }
    return shards;
}

void requireWithinLimit(std::string_view file, std::uint64_t count, std::uint64_t limit,
                        std::string_view unit)
{
    if (count > limit) {
        throw outputError("{} would have {} {}, past the limit of {}, so it could not be opened again.", file,
                          countText(count), unit, countText(limit));
    }
}

void layOutShard(OutputShard& shard, const Metadata& metadata)
{
    std::vector<StoredTensor*> arrays;
    for (WriteUnit& unit : shard.units) {
        for (StoredTensor& array : unit.arrays)
            arrays.push_back(&array);
    }
    shard.header = layOutSafetensors(arrays, metadata);
    requireWithinLimit(shard.name, arrays.size() + metadata.size(), maxHeaderEntries,
                       "entries in its header");
    requireWithinLimit(shard.name, shard.header.size(), maxHeaderBytes, "bytes in its header");
}

/// A stretch is what a job that resumes passes by. Each costs a wait for the disk, so small tensors share
/// one.
std::vector<OutputShard> cutIntoStretches(WriteJob& job)
{
    constexpr std::int64_t enoughWeights = std::int64_t{1} << 24;
    constexpr std::int64_t stretchesOfSmallModel = 16;
    const auto weightsOf = [](const WriteUnit& unit) { return elementCount(unit.arrays.front().shape); };
    std::int64_t all = 0;
    for (const WriteUnit& unit : job.units)
        all += weightsOf(unit);
    const std::int64_t least = std::min(enoughWeights, all / stretchesOfSmallModel);
    std::vector<OutputShard> stretches(1);
    std::int64_t weights = 0;
    for (std::size_t index = 0; index < job.units.size(); ++index) {
        if (weights > 0 && weights >= least) {
            stretches.push_back({.first = index});
            weights = 0;
        }
        OutputShard& stretch = stretches.back();
        stretch.units = std::span(job.units).subspan(stretch.first, stretch.units.size() + 1);
        stretch.cost += job.units[index].cost;
        weights += weightsOf(job.units[index]);
    }
    return stretches;
}

std::vector<OutputShard> layOutGgufStretches(WriteJob& job, GgufKeyList keys, const std::string& name)
{
    std::vector<StoredTensor*> arrays;
    arrays.reserve(job.units.size());
    for (WriteUnit& unit : job.units)
        arrays.push_back(&unit.arrays.front());
    for (const auto& [key, text] : job.metadata)
        keys.addText(key, text);
    addGgufTypeKeys(keys, arrays);
    GgufOutline outline = layOutGguf(arrays, keys, job.ggufAlignment);
    requireWithinLimit(name, outline.header.size(), maxGgufHeaderBytes, "bytes in its header");
    std::vector<OutputShard> stretches = cutIntoStretches(job);
    std::uint64_t start = outline.header.size();
    stretches.front().header = std::move(outline.header);
    for (OutputShard& stretch : stretches) {
        const std::size_t next = stretch.first + stretch.units.size();
        const std::uint64_t end = next < arrays.size() ? arrays[next]->offset : outline.fileBytes;
        stretch.name = name;
        stretch.tensorBytes = end - std::exchange(start, end);
    }
    return stretches;
}

SmallFile textFile(std::string_view name, std::string text, fs::perms access)
{
    return {.name = std::string(name), .bytes = text.size(), .text = std::move(text), .access = access};
}

fs::perms accessTo(const fs::path& path)
{
    std::error_code absent; // The result then has every bit.
    return fs::status(path, absent).permissions();
}

/// A file in a private subfolder is private too.
fs::perms accessWithin(const fs::path& folder, const fs::path& name)
{
    fs::perms access = accessTo(folder / name);
    for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path())
        access &= accessTo(folder / above) | fs::perms::group_write | fs::perms::others_write;
    return access;
}

Error credentialError(const fs::path& file)
{
    return inputError(
        "{} holds an access token or a private key, which the output would publish; remove that "
        "from the file.",
        file.string());
}

void addSideFiles(OutputFiles& files, const Checkpoint& input, const fs::path& folder, const fs::path& output)
{
    std::vector<fs::path> ignored = input.files;
    for (const fs::path& file : input.files)
        ignored.push_back(file.parent_path()); // A component of a pipeline.
    for (const fs::path& entry : folderEntries(folder)) {
        std::error_code absent;
        const bool isOwnIndex = hasShardIndexName(entry) && !input.files.empty() &&
                                contains(lowerName(entry), input.files.front().extension().string() + '.');
        if (isOwnIndex || (fs::equivalent(entry, output, absent) && isEmptyOrEarlierOutput(output)))
            ignored.push_back(entry);
    }
    SideFiles found = surveySideFiles(folder, ignored);
    files.leftOut = std::move(found.leftOut);
    for (const auto& [name, role] : found.needed) {
        const fs::path source = folder / name;
        if (!holdsCredential(source) && !(role == SideFile::Role::Likely && assignsSecret(source))) {
            if (std::optional<std::string> text = plainParamsText(source)) {
                files.smallFiles.push_back(
                    textFile(name.string(), std::move(*text), accessWithin(folder, name)));
                continue;
            }
            files.smallFiles.push_back({.name = name.string(),
                                        .bytes = openFile(source)->size(),
                                        .source = source,
                                        .access = accessWithin(folder, name),
                                        .isCard = role == SideFile::Role::Card});
        } else if (role == SideFile::Role::Loaded) {
            throw credentialError(source);
        } else {
            files.leftOut.push_back({name.string(), LeftOutFile::Reason::Private});
        }
    }
}

SmallFile configFile(const Config& config, const fs::path& original, fs::perms access)
{
    std::string text = configText(config);
    if (text.size() > maxConfigBytes)
        text = configText(config, -1);
    requireWithinLimit(configFileName, text.size(), maxConfigBytes, "bytes");
    // This enforces the reader's limits on values and depth.
    withPythonNumbersQuoted(text, "The config.json of the output");
    if (containsCredential(text))
        throw credentialError(original);
    return textFile(configFileName, std::move(text), access);
}

/// Throws if two arrays have one name, since a loader would see only one of them.
std::string indexOfShards(std::span<const OutputShard> shards, std::string_view name)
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
    if (shards.size() == 1)
        return {};
    requireWithinLimit(name, index.size(), maxIndexEntries, "entries");
    std::string text = shardIndexText(index, bytes);
    requireWithinLimit(name, text.size(), maxIndexBytes, "bytes");
    return text;
}

} // namespace

std::shared_ptr<const ByteSource> SmallFile::open() const
{
    return source.empty() ? memoryView(name, std::as_bytes(std::span(text))) : openFile(source);
}

std::vector<WrittenFile> OutputFiles::list() const
{
    std::vector<WrittenFile> files;
    files.reserve(shards.size() + smallFiles.size());
    for (const OutputShard& shard : shards) {
        if (!isOneFile || files.empty())
            files.push_back({shard.name});
        files.back().bytes += shard.bytes();
    }
    for (const SmallFile& file : smallFiles)
        files.push_back({file.name, file.bytes});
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

std::uint64_t bytesWithSideFiles(const Checkpoint& input)
{
    std::uint64_t bytes = input.fileBytes;
    for (const auto& [name, text] : generatedFiles(input))
        bytes += text.size();
    const fs::path folder = sideFolderOf(input);
    if (folder.empty())
        return bytes;
    std::vector<SideFile> files = surveySideFiles(folder, input.files).needed;
    files.push_back({inAnyCase(folder / configFileName).filename()});
    for (const SideFile& file : files)
        bytes += treeOf(folder)->sizeOf(folder / file.name);
    return bytes;
}

OutputFiles layOutFiles(const Checkpoint& input, WriteJob& job, const WriteOptions& options)
{
    OutputFiles files{.isOneFile = job.ggufKeys.has_value()};
    for (const fs::path& file : input.files)
        files.shardAccess &= accessTo(file);
    if (job.ggufKeys) {
        files.shards = layOutGgufStretches(job, *job.ggufKeys, options.output.filename().string());
        return files;
    }
    files.shards = cutIntoShards(job, options.maxShardBytes);
    for (std::size_t index = 0; index < files.shards.size(); ++index)
        files.shards[index].name = shardFileName(index, files.shards.size(), job.isWholeModel);
    inParallel(files.shards.size(), 0,
               [&](std::size_t index, int) { layOutShard(files.shards[index], job.metadata); });
    if (job.isWholeModel) {
        const fs::path folder = sideFolderOf(input);
        if (!folder.empty())
            addSideFiles(files, input, folder, options.output);
        for (const auto& [name, text] : generatedFiles(input))
            files.smallFiles.push_back(textFile(name, text, files.shardAccess));
        if (job.config && !job.config->empty()) {
            const fs::path original = folder.empty() ? folder : inAnyCase(folder / configFileName);
            files.smallFiles.push_back(configFile(
                *job.config, original, isTaken(original) ? accessTo(original) : files.shardAccess));
        }
    }
    const std::string indexName = shardIndexFileName(job.isWholeModel);
    if (std::string index = indexOfShards(files.shards, indexName); !index.empty())
        files.smallFiles.push_back(textFile(indexName, std::move(index), files.shardAccess));
    return files;
}

} // namespace quantloupe
