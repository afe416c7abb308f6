#include "core/jobs/report_files.h"

#include "core/base/error.h"
#include "core/report/report_format.h"

#include <algorithm>

namespace quantloupe {
namespace {

/// A merge holds the maps of all parts at once, so each part gets only a share of the budget. That share is
/// more than an even one, because the tensors that matter most may all fall to one part.
std::uint64_t mapBytesOfPart(std::uint64_t wholeBytes, Part part)
{
    constexpr int evenShares = 4;
    return wholeBytes * std::min(evenShares, part.count) / part.count;
}

} // namespace

Destination protecting(Destination destination, std::span<const fs::path> inUse)
{
    for (const fs::path& path : inUse) {
        if (std::ranges::find(destination.inUse, path) == destination.inUse.end())
            destination.inUse.push_back(path);
    }
    return destination;
}

std::optional<Destination> requireOptionalDestination(const std::optional<Destination>& destination,
                                                      decltype(Destination::isOfSameKind) isOfSameKind,
                                                      std::vector<fs::path>& inUse)
{
    if (!destination)
        return std::nullopt;
    Destination guarded = protecting(*destination, inUse);
    guarded.isOfSameKind = isOfSameKind;
    requireDestination(guarded);
    inUse.push_back(guarded.path);
    return guarded;
}

ReportFiles::ReportFiles(const ReportOptions& options, std::span<const fs::path> inUse, Part part)
    : m_commandWords(options.commandWords), m_private(options.privatePaths), m_amend(options.amend)
{
    if (options.files.empty())
        return;
    for (const fs::path& path : inUse)
        m_private.add(path);
    for (const Destination& file : options.files) {
        const ReportFormat& format = reportFormatOf(file.path);
        if (std::ranges::find(m_files, file.path, &Destination::path) != m_files.end())
            continue;
        requireDestination(m_files.emplace_back(protecting(file, inUse)));
        m_private.add(file.path);
        for (const fs::path& path : file.inUse)
            m_private.add(path);
        m_mapBytes = std::max(m_mapBytes, mapBytesOfPart(format.mapBytes, part));
        if (format.write != nullptr)
            continue;
        if (!options.findPdfWriter) {
            throw usageError(
                "Cannot write {}: only the desktop application draws a PDF. Write an .h5 report, "
                "and convert it with `quantloupe report`.",
                file.path.string());
        }
        m_pdfWriter = options.findPdfWriter();
    }
}

Report ReportFiles::make(ReportedResult result, std::string device, const JobContext& context,
                         const MapSource& maps, const HarmMapSource& harmMaps) const
{
    Report report = makeReport(std::move(result), m_commandWords, std::move(device), m_private);
    if (m_amend)
        m_amend(report, m_private);
    if (maps && m_mapBytes > 0) {
        runStage(JobStage::Mapping, {}, context, [&](const Execution& execution) {
            report.maps = maps(m_mapBytes, execution);
            if (harmMaps)
                report.harmMaps = harmMaps(execution);
        });
    }
    return report;
}

void ReportFiles::write(const Report& report, const JobContext& context) const
{
    beginStage(JobStage::Saving, context);
    std::exception_ptr firstFailure;
    for (const Destination& file : m_files) {
        try {
            writeReport(report, file, m_pdfWriter);
        } catch (const Error&) {
            firstFailure = firstFailure ? firstFailure : std::current_exception();
        }
    }
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

} // namespace quantloupe
