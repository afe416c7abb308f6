#include "app/cli/reports.h"

#include "app/cli/desktop.h"
#include "app/cli/job.h"
#include "app/cli/option_row.h"
#include "core/base/error.h"
#include "core/platform/interruption.h"
#include "core/report/report_file.h"
#include "core/report/report_format.h"

namespace quantloupe::cli {
namespace {

/// The merge holds all parts' maps at once. Each may take more than an even share, since it may need to.
std::uint64_t mapBytesOfPart(std::uint64_t wholeBytes, Part part)
{
    constexpr int evenShares = 4;
    return wholeBytes * std::min(evenShares, part.count) / part.count;
}

} // namespace

Destination destinationFrom(const Arguments& arguments, Option option, const std::string& file)
{
    Destination destination{.path = file, .force = arguments.has(Option::Replace)};
    for (const auto& [other, values] : arguments.given) {
        if (other != option && takesPath(other))
            destination.inUse.insert(destination.inUse.end(), values.begin(), values.end());
    }
    return destination;
}

Reports::Reports(const Arguments& arguments) : m_words{arguments.command}
{
    if (!arguments.has(Option::Report))
        return;
    m_words.insert(m_words.end(), arguments.words.begin(), arguments.words.end());
    for (const auto& [option, values] : arguments.given) {
        if (!takesPath(option))
            continue;
        for (const std::string& value : values)
            m_private.add(value);
    }
    for (const std::string& file : arguments.all(Option::Report)) {
        const ReportFormat& format = reportFormatOf(file);
        if (std::ranges::find(m_files, std::filesystem::path(file), &Destination::path) != m_files.end())
            continue;
        requireDestination(m_files.emplace_back(destinationFrom(arguments, Option::Report, file)));
        m_mapBytes = std::max(m_mapBytes, mapBytesOfPart(format.mapBytes, arguments.part));
        if (format.write == nullptr)
            m_desktopProgram = findDesktopProgram("A PDF is drawn by");
    }
}

Report Reports::make(ReportedResult result, std::string device, const Job& job, const MapSource& maps) const
{
    Report report = makeReport(std::move(result), m_words, std::move(device), m_private);
    if (maps && m_mapBytes > 0)
        job.run("Mapping", {},
                [&](const Execution& execution) { report.maps = maps(m_mapBytes, execution); });
    return report;
}

void Reports::write(const Report& report) const
{
    // A signal waits until no half-written file is left.
    const InterruptionGuard interruption;
    std::exception_ptr firstFailure;
    for (const Destination& file : m_files) {
        try {
            writeReport(report, file, std::bind_front(drawPdfOnDesktop, m_desktopProgram));
        } catch (const Error&) {
            firstFailure = firstFailure ? firstFailure : std::current_exception();
        }
    }
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

} // namespace quantloupe::cli
