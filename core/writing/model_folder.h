#pragma once

// The names and metadata of a written checkpoint, and the rules for where it may go.

#include "core/base/output.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// The input's metadata without what describes its quantization, marked as written by us.
Metadata outputMetadata(const Checkpoint& input);
/// Whether a file of weights has that mark.
bool wasWrittenByUs(const fs::path& file);
/// Whether a folder is empty, or holds a checkpoint that we wrote or began to write.
bool isEmptyOrEarlierOutput(const fs::path& folder);

/// Throws unless a checkpoint may be written to `output`, where the entries `ours` do not count.
void requireOutputFolder(const Checkpoint& input, const fs::path& output, bool force,
                         const std::vector<fs::path>& ours);

/// Throws if the input lies in `folder` or below it.
void requireOutsideOf(const Checkpoint& input, const fs::path& folder);

/// "model.safetensors", or "model-00001-of-00003.safetensors" for index 0 of 3. For a part of a model the
/// name starts with "tensors", which no loader looks for.
std::string shardFileName(std::size_t index, std::size_t count, bool isWholeModel);
std::string shardIndexFileName(bool isWholeModel);
/// Whether shardFileName() gives such names.
bool hasShardFileName(const fs::path& file, bool isWholeModel);

} // namespace quantloupe
