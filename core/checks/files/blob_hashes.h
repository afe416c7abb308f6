#pragma once

// The Hugging Face cache names a large file by its SHA-256, and a small one by the SHA-1 that git gives it.
// The Hub's listing of a repository has the same hashes.

#include "core/opening/checkpoint.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// The hash that one of the checkpoint's files must have, or "" if none is recorded. `against` is as in a
/// CheckRequest.
std::string expectedHashOf(const fs::path& file, const Checkpoint& checkpoint, const fs::path& against);

/// Hashes the checkpoint's files, and the configs and tokenizers beside them, as far as they have a
/// recorded hash. It is an error if no file of weights has one.
void verifyBlobHashes(const Checkpoint& checkpoint, const fs::path& against, const Execution& execution,
                      std::vector<Finding>& findings);

} // namespace quantloupe
