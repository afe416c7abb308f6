#pragma once

// Where an output that is one file, and no folder, may go.

#include "core/writing/checkpoint_writer.h"

namespace quantloupe {

/// Whether the name ends in ".gguf", in any case.
bool hasGgufName(const fs::path& path);

/// Throws unless a GGUF may be written with these options. None of `inputs` is ever replaced.
void requireOutputFile(const WriteOptions& options, std::span<const fs::path> inputs);

} // namespace quantloupe
