#pragma once

// The HDF5 file of docs/reports.md. Every version that was ever written must stay readable.

#include "core/platform/file_system.h"
#include "core/report/report.h"

namespace quantloupe {

void writeSavedReport(const Report& report, const fs::path& path);
/// Whether the file is one, sound or not, rather than a checkpoint. Never throws.
bool isSavedReport(const fs::path& path);
/// Throws an input Error for a damaged file, or one of a newer format.
Report readSavedReport(const fs::path& path);

} // namespace quantloupe
