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

constexpr ChecksumPlace inMarkupComment{"\n<!-- quantloupe ", " -->\n"};
/// A comment to PDF readers. HDF5 readers stop at the end that the file's header gives.
constexpr ChecksumPlace afterTheEnd{"%quantloupe ", "\n"};
constexpr ChecksumPlace inLastCell{"", "", "\r\n"};
constexpr ChecksumPlace inLastMember{",\n  \"checksum\": \"", "\"", "\n}\n"};

template <void (*Compose)(const Report&, const TextSink&)>
void writeAsText(const Report& report, const fs::path& path)
{
    writeTextFile(path, [&](const TextSink& sink) { Compose(report, sink); });
}

} // namespace

std::span<const ReportFormat> reportFormats()
{
    static const std::vector<ReportFormat> formats{
        {".html", "Web page", 2 * mapMebibyte, inMarkupComment, writeAsText<writeReportHtml>},
        {".pdf", "PDF document", 2 * mapMebibyte, afterTheEnd},
        {".md", "Markdown", 0, inMarkupComment, writeAsText<writeReportMarkdown>},
        {".csv", "CSV table", 0, inLastCell, writeAsText<writeReportCsv>},
        {".json", "JSON", 0, inLastMember, writeAsText<writeReportJson>},
        {".h5", "Saved analysis", 64 * mapMebibyte, afterTheEnd, writeSavedReport},
    };
    return formats;
}

const ReportFormat& reportFormatOf(const fs::path& path)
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
