#include "core/report/report_checksum.h"

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/base/output.h"
#include "core/report/report_format.h"

#include <algorithm>

namespace quantloupe {
namespace {

/// What follows the bytes that the checksum covers.
std::string checksumTail(const ChecksumPlace& place, std::uint32_t sum)
{
    return fmt::format("{}crc32:{:08x}{}{}", place.opening, sum, place.closing, place.ending);
}

bool endsInItsChecksum(const ByteSource& file, const ChecksumPlace& place)
{
    const std::size_t length = checksumTail(place, 0).size();
    if (file.size() <= length)
        return false;
    const std::uint64_t covered = file.size() - length;
    const std::string tail = file.readText(covered, length);
    return tail.starts_with(fmt::format("{}crc32:", place.opening)) &&
           tail == checksumTail(place, checksumOf(file, covered));
}

} // namespace

void addReportChecksum(const fs::path& path, const ReportFormat& format)
{
    const auto written = openFile(path);
    const std::uint64_t covered = written->size() - format.checksum.ending.size();
    OutputFile file = OutputFile::reopen(path);
    file.write(covered, checksumTail(format.checksum, checksumOf(*written, covered)));
    file.finish();
}

bool isUneditedReport(const fs::path& path)
{
    try {
        const auto file = openFile(path);
        return std::ranges::any_of(reportFormats(), [&](const ReportFormat& format) {
            return endsInItsChecksum(*file, format.checksum);
        });
    } catch (const Error&) {
        return false;
    }
}

} // namespace quantloupe
