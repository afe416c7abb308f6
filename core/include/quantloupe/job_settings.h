#pragma once

// Structs gain members at their ends, and enums gain values.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace quantloupe {

/// `--fail-on` and `--allow`: which findings make a result's `passed` false. By default, errors do.
struct GateSettings {
    bool failOnWarning = false;
    /// Each is CODE[:GLOB]. A finding that matches one becomes a note.
    std::vector<std::string> allow;
};

/// `--report`. The job checks each file before it reads any weights.
struct ReportSettings {
    /// The extension chooses the format: .html, .md, .json, .csv or .h5.
    std::vector<std::filesystem::path> files;
    /// Also replace a file that is not an unedited report. Inputs and weights are never replaced.
    bool force = false;
};

/// `--text`, `--tokens`, `--context` and `--token-ids`: what a model is run on.
struct TextSettings {
    std::vector<std::filesystem::path> files; ///< UTF-8 text. Empty for the built-in text.
    std::optional<std::int64_t> tokens;       ///< How many to take. Nothing for the default.
    std::optional<std::int64_t> context;      ///< The length of a window. Nothing for the default.
    std::filesystem::path tokenIds;           ///< A .npy of shape [sequences, context], in place of text.
};

} // namespace quantloupe
