#include "core/report/report_format.h"

#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"
#include "core/report/report_csv.h"
#include "core/report/report_file.h"
#include "core/report/report_html.h"
#include "core/report/report_json.h"
#include "core/report/report_markdown.h"
#include "core/report/saved_report.h"

namespace quantloupe {
namespace {

constexpr std::uint64_t mapMebibyte = std::uint64_t{1} << 20;

template <void (*Compose)(const Report&, const TextSink&)>
void writeAsText(const Report& report, const std::filesystem::path& path)
{
    writeTextFile(path, [&](const TextSink& sink) { Compose(report, sink); });
}

} // namespace

std::span<const ReportFormat> reportFormats()
{
    static const std::vector<ReportFormat> formats{
        {".html", "Web page", 2 * mapMebibyte, writeAsText<writeReportHtml>},
        {".pdf", "PDF document", 2 * mapMebibyte},
        {".md", "Markdown", 0, writeAsText<writeReportMarkdown>},
        {".csv", "CSV table", 0, writeAsText<writeReportCsv>},
        {".json", "JSON", 0, writeAsText<writeReportJson>},
        {".h5", "Saved analysis", 64 * mapMebibyte, writeSavedReport},
    };
    return formats;
}

const ReportFormat& reportFormatOf(const std::filesystem::path& path)
{
    const std::string extension = lowercase(path.extension().string());
    for (const ReportFormat& format : reportFormats()) {
        if (format.extension == extension)
            return format;
    }
    throw usageError("A report's name ends in one of {}; \"{}\" does not.",
                     listOf(reportFormats(), &ReportFormat::extension), path.string());
}

} // namespace quantloupe
