#pragma once

// What --force does to a folder: afterwards it holds one model, and nothing of the user's is lost.

#include "core/writing/output_files.h"

namespace quantloupe {

/// Names are relative to the output folder.
struct Replacement {
    /// The earlier weights, which come first, and the files of which quantloupe knows that nobody edited
    /// them.
    std::vector<fs::path> discarded;
    /// Files that may be the user's work, but that loaders would use or that are in a new file's way.
    std::vector<fs::path> setAside;
    /// The user's own card and licence. They stay, and the input's are not copied.
    std::vector<fs::path> staying;
};

/// Changes nothing. Throws an output Error if one of `inputs` would have to go.
Replacement planReplacement(const fs::path& output, const OutputFiles& files,
                            std::span<const fs::path> inputs);

/// Lets a later planReplacement() see that nobody has edited the file, by putting a checksum into the
/// fraction of a second of its time of change. Where a copy or a file system drops that, the file counts as
/// edited.
void markAsUnedited(const fs::path& file);

/// A folder beside `output` for the files that are set aside. Its name is free in `output` too.
fs::path folderForSetAside(const fs::path& output);

} // namespace quantloupe
