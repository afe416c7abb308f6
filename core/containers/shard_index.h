#pragma once

// `model.safetensors.index.json`, which says which file holds each tensor.

#include "core/containers/container.h"

#include <map>

namespace quantloupe {

/// An entry takes about 120 bytes.
inline constexpr std::uint64_t maxIndexBytes = std::uint64_t{512} << 20;
inline constexpr std::size_t maxIndexEntries = maxArrays;

/// From a tensor's name to its file, relative to the index.
using ShardIndex = std::map<std::string, std::string, std::less<>>;

/// Whether a file starts as a JSON object does.
bool looksLikeShardIndex(const ByteSource& file);
ShardIndex readShardIndex(const ByteSource& file);
/// Its `total_size`, or 0 if it does not say.
std::uint64_t readIndexedBytes(const ByteSource& file);

using ShardIndexEntry = std::pair<std::string_view, std::string_view>;

std::string shardIndexText(std::span<const ShardIndexEntry> entries, std::uint64_t tensorBytes);

} // namespace quantloupe
