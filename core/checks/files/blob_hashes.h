#pragma once

// The Hugging Face cache names a large file by its SHA-256, and a small one by the SHA-1 that git gives it.

#include "core/opening/checkpoint.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// Whether a path leads to a file that is named by its hash.
bool isCacheBlob(const std::filesystem::path& file);

/// Hashes the checkpoint's files, and the configs and tokenizers beside them, as far as they are blobs.
/// It is an error if no file of weights is one.
void verifyBlobHashes(const Checkpoint& checkpoint, const Execution& execution,
                      std::vector<Finding>& findings);

} // namespace quantloupe
