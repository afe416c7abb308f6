#pragma once

// The parts of a written checkpoint that are not its weights, and the rules for where it may go.

#include "core/base/output.h"
#include "core/engine/checkpoint.h"

namespace quantloupe {

/// The tokenizer, licence and whatever else lies beside the weights, relative to Checkpoint::folder.
/// Weights, their indexes, quantization settings, config.json and anything in `output` are left out.
std::vector<std::filesystem::path> companionFiles(const Checkpoint& checkpoint,
                                                  const std::filesystem::path& output);

/// A note that names the subfolders which companionFiles() leaves out for their weights, if there are any.
std::optional<Finding> noteFoldersLeftOut(const Checkpoint& checkpoint, const std::filesystem::path& output);

/// The input's metadata without what describes its quantization, marked as written by us.
Metadata outputMetadata(const Checkpoint& input);

/// By content, never as a link: a cached model's files are links into the cache.
void copyInto(OutputFile& file, const ByteSource& source);

/// Throws unless a checkpoint may be written to `output`, where the entries `ours` do not count. Returns the
/// files of an earlier one there, weights first, which must go so that no loader mixes them with the new.
std::vector<std::filesystem::path> claimOutputFolder(const Checkpoint& input,
                                                     const std::filesystem::path& output, bool force,
                                                     const std::vector<std::filesystem::path>& ours);

/// Throws if the input lies in `folder` or below it.
void requireOutsideOf(const Checkpoint& input, const std::filesystem::path& folder);

/// "model.safetensors", or "model-00001-of-00003.safetensors" for index 0 of 3.
std::string shardFileName(std::size_t index, std::size_t count);
inline constexpr std::string_view configFileName = "config.json";
inline constexpr std::string_view shardIndexFileName = "model.safetensors.index.json";

} // namespace quantloupe
