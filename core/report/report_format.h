#pragma once

#include "core/platform/file_system.h"
#include "core/report/report.h"

#include <span>

namespace quantloupe {

/// How a format holds the checksum at its end, where its readers pass over it.
struct ChecksumPlace {
    std::string_view opening;
    std::string_view closing;
    std::string_view ending; ///< The last bytes of the format, before which the checksum is inserted.
};

struct ReportFormat {
    std::string_view extension; ///< With the dot.
    std::string_view name;      ///< "Web page"
    /// How many bytes of PooledMap::values are worth gathering for it.
    std::uint64_t mapBytes = 0;
    ChecksumPlace checksum;
    /// Writes a file that is not there yet. Null for PDF, which the desktop application draws.
    void (*write)(const Report& report, const fs::path& path) = nullptr;
};

std::span<const ReportFormat> reportFormats();
/// By the extension, in any letter case. Throws a usage Error that lists the known ones.
const ReportFormat& reportFormatOf(const fs::path& path);

} // namespace quantloupe
