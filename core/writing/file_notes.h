#pragma once

#include "core/results/finding.h"
#include "core/writing/side_files.h"

namespace quantloupe {

/// Tells the user what was not copied, and which of their files in the output folder stayed or were moved.
std::vector<Finding> notesOnFiles(std::span<const LeftOutFile> leftOut, std::span<const fs::path> setAside,
                                  const fs::path& asideFolder, bool isDryRun);

} // namespace quantloupe
