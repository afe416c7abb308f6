#pragma once

// A report ends in a checksum of itself. That tells an earlier report, which a new one may replace, from an
// edited report and from any other file.

#include "core/platform/file_system.h"

namespace quantloupe {

struct ReportFormat;

/// For a file that was just written in that format.
void addReportChecksum(const fs::path& path, const ReportFormat& format);
/// Whether the file is a report of any format, exactly as it was written. Never throws.
bool isUneditedReport(const fs::path& path);

} // namespace quantloupe
