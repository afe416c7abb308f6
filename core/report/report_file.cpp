#include "core/report/report_file.h"

#include "core/base/output.h"
#include "core/report/fit_maps.h"
#include "core/report/report_checksum.h"
#include "core/report/report_format.h"

namespace quantloupe {

void writeReport(const Report& report, const Destination& destination, const ReportWriter& drawPdf)
{
    const ReportFormat& format = reportFormatOf(destination.path);
    std::optional<Report> fitted;
    if (format.mapBytes > 0 && !mapsFit(report.maps, format.mapBytes)) {
        fitted = report;
        fitted->maps = fitMaps(report.maps, format.mapBytes);
    }
    // The JSON report of a plan is a plan. Without a checksum, only --force replaces it.
    const bool isPlan = format.extension == ".json" && std::holds_alternative<Plan>(report.result);
    writeToDestination(destination, [&](const fs::path& staged) {
        (format.write != nullptr ? format.write : drawPdf)(fitted ? *fitted : report, staged);
        // A PDF that the desktop application drew has its checksum already.
        if (!isPlan && !isUneditedReport(staged))
            addReportChecksum(staged, format);
    });
}

void writeTextFile(const fs::path& path, const std::function<void(const TextSink&)>& compose)
{
    constexpr std::size_t bufferBytes = std::size_t{1} << 20;
    OutputFile file(path, path.string());
    std::uint64_t offset = 0;
    std::string buffer;
    compose([&](std::string_view piece) {
        buffer += piece;
        if (buffer.size() < bufferBytes)
            return;
        file.write(offset, buffer);
        offset += buffer.size();
        buffer.clear();
    });
    file.write(offset, buffer);
    file.finish();
}

} // namespace quantloupe
