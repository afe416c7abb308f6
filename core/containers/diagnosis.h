#pragma once

#include "core/base/byte_source.h"

#include <optional>
#include <string_view>

namespace quantloupe {

/// What a file is instead of a checkpoint, as the rest of a sentence that starts with its name. Nothing if
/// its first kilobyte, `start`, does not tell.
std::optional<std::string> diagnoseNonCheckpoint(const ByteSource& file, std::string_view start);

/// The size of the file that a git-lfs pointer stands for, or 0 if it does not say. Nothing for other texts.
std::optional<std::uint64_t> lfsPointerSize(std::string_view text);

/// Throws Error if a file that should be JSON is empty, a git-lfs pointer or an HTML page.
void requireDownloadedJson(const ByteSource& file);

} // namespace quantloupe
