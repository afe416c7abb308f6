#pragma once

// Searches the small text files beside a model, for the names of other files and for secrets.

#include "core/platform/file_system.h"

#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// Empty for a file that is large or cannot be read.
std::string searchableText(const fs::path& file);
/// The runs of letters, digits and the characters of `punctuation`.
std::vector<std::string_view> wordsWith(std::string_view text, std::string_view punctuation);

/// Whether a small text file holds an access token or a private key. Throws an Error if it cannot be read.
bool holdsCredential(const fs::path& file);
bool containsCredential(std::string_view text);
/// Whether it gives a text to a name such as `api_key` or `password`. That is only a suspicion, so it keeps
/// out a file that the model may not need, and refuses no job.
bool assignsSecret(const fs::path& file);

} // namespace quantloupe
