#pragma once

// The HDF5 file of docs/reports.md. Every version that was ever written must stay readable.

#include "core/report/report.h"

#include <filesystem>

namespace quantloupe {

void writeSavedReport(const Report& report, const std::filesystem::path& path);
/// Whether the file is one, sound or not, rather than a checkpoint. Never throws.
bool isSavedReport(const std::filesystem::path& path);
/// Throws an input Error for a damaged file, or one of a newer format.
Report readSavedReport(const std::filesystem::path& path);

} // namespace quantloupe
