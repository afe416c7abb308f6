#pragma once

// The three kinds of importance file, as one list of entries. It knows nothing of checkpoints.

#include "core/containers/stored_tensor.h"

#include <optional>

namespace quantloupe {

/// What a file holds for one weight. The arrays are F32, with a row for each matrix, or one for all.
struct ImportanceEntry {
    std::string name;
    StoredTensor inputs;
    std::optional<StoredTensor> outputs;
    /// In an imatrix, what `inputs` is to be divided by: one for each matrix, or one for all. Else empty.
    std::vector<float> counts;
    bool isFlat = false; ///< The file does not say where one matrix ends and the next begins.
    std::optional<StoredTensor> feedback; ///< A FeedbackTable, in BF16.

    bool isOfImatrix() const { return !counts.empty(); }
};

/// Knows the file by its content. Throws Error if it is damaged, or has no entry.
std::vector<ImportanceEntry> readImportanceFile(const std::shared_ptr<const ByteSource>& file);

/// Whether it is safetensors that hold importance, and nothing else. Never throws.
bool isImportanceFile(const fs::path& path);

/// Throws Error for a table that does not fit so many inputs, or holds a value that is not finite.
std::vector<float> readFeedbackTable(const StoredTensor& array, std::int64_t inputs);

/// Throws Error for a value that is negative or not finite.
std::vector<float> readImportanceValues(const StoredTensor& array, std::int64_t first, std::int64_t count);

} // namespace quantloupe
