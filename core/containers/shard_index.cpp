#include "core/containers/shard_index.h"

#include "core/base/json.h"
#include "core/base/json_walk.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/diagnosis.h"

namespace quantloupe {
namespace {

/// Most names are plain, and an index may have millions.
bool namesFileInFolder(std::string_view shard)
{
    const bool isPlain = shard.find_first_of("/\\:") == std::string_view::npos;
    return !shard.empty() && (isPlain || staysInFolder(shard));
}

void walkShardIndex(const ByteSource& file, const std::function<void(const JsonEvent&)>& visit)
{
    std::string text = file.readText(0, file.size());
    if (contains(text, "NaN") || contains(text, "Infinity"))
        text = withPythonNumbersQuoted(text, file.name(), 2 * maxIndexEntries);
    walkJson(text, file.name(), visit);
}

} // namespace

bool looksLikeShardIndex(const ByteSource& file)
{
    const std::string start = file.readStart(256);
    // The length that a safetensors file starts with may spell "{" too, but it holds zeros.
    return trimmed(withoutByteOrderMark(start)).starts_with('{') && start.find('\0') == std::string::npos;
}

ShardIndex readShardIndex(const ByteSource& file)
{
    if (file.size() > maxIndexBytes) {
        throw readObstacle("{} has {} bytes, past the limit of {} for an index.", file.name(),
                           countText(file.size()), countText(maxIndexBytes));
    }
    requireDownloadedJson(file);
    ShardIndex index;

    std::size_t entries = 0;
    walkShardIndex(file, [&](const JsonEvent& event) {
        if (event.path.size() != 2 || event.path[0] != "weight_map")
            return;
        if (event.path[1].starts_with('/') && event.path[1].ends_with("/vars")) {
            throw inputError("{} lists sharded Keras weights, which quantloupe does not join; open each "
                             ".weights.h5 file by itself.",
                             file.name());
        }
        if (event.kind != JsonEvent::Kind::String || !namesFileInFolder(event.text)) {
            throw inputError("{} is damaged: the entry for \"{}\" does not name a file in its folder.",
                             file.name(), excerpt(event.path[1]));
        }
        if (++entries > maxIndexEntries)
            throw readObstacle("{} names more than the limit of {} tensors.", file.name(),
                               countText(maxIndexEntries));
        index.insert_or_assign(index.end(), event.path[1], event.text);
    });
    if (index.empty())
        throw inputError("{} is JSON, but no shard index: it has no \"weight_map\" that names tensors.",
                         file.name());
    return index;
}

std::uint64_t readIndexedBytes(const ByteSource& file)
{
    std::uint64_t total = 0;
    walkShardIndex(file, [&](const JsonEvent& event) {
        if (event.kind == JsonEvent::Kind::Count && event.path.size() == 2 && event.path[0] == "metadata" &&
            event.path[1] == "total_size")
            total = event.count;
    });
    return total;
}

std::string shardIndexText(std::span<const ShardIndexEntry> entries, std::uint64_t tensorBytes)
{
    std::string text = fmt::format(
        "{{\n  \"metadata\": {{\n    \"total_size\": {}\n  }},\n  \"weight_map\": {{", tensorBytes);
    for (const ShardIndexEntry& entry : entries) {
        appendJsonString(text += &entry == entries.data() ? "\n    " : ",\n    ", entry.first);
        appendJsonString(text += ": ", entry.second);
    }
    text += "\n  }\n}\n";
    return text;
}

} // namespace quantloupe
