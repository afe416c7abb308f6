#include "ui/report/pdf_report.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "ui/report/pdf_figures.h"
#include "ui/report/pdf_table.h"
#include "ui/report/sheet.h"
#include "ui/style/wording.h"

#include <QBuffer>

namespace quantloupe {
namespace {

constexpr double barIndent = 32;
/// A heading stays with at least this much of what follows it.
constexpr double leastAfterHeading = 260;
constexpr std::size_t mostTableRows = 500;
/// Or a large model's plots would start on page 18.
constexpr std::size_t mostRowsBeforePlots = 40;

void drawOpening(Sheet& sheet, const document::Document& content)
{
    const Theme& colours = sheet.colours();
    sheet.paragraph(printed(content.title), {68, colours.text, true});
    sheet.skip(20);
    for (const std::string& sentence : content.verdict)
        sheet.paragraph(printed(sentence), {40, colours.text}, barIndent, sheet.colourOf(content.severity));
    sheet.skip(30);
    constexpr double nameWidth = 230;
    for (const auto& [name, value] : content.facts) {
        sheet.need(leastAfterHeading);
        sheet.draw({printed(name)}, {32, colours.muted}, {0, sheet.y() + 7, nameWidth, 0});
        sheet.paragraph(printed(value), {32, colours.text}, nameWidth);
    }
    sheet.paragraph(printed(content.caveat), {32, colours.text, true});
}

void drawCause(Sheet& sheet, const document::Cause& cause)
{
    const QColor colour = sheet.colourOf(cause.severity);
    sheet.need(leastAfterHeading);
    sheet.paragraph(capitalized(qt(severityName(cause.severity))) + ": " + printed(cause.title) + "  (" +
                        printed(cause.code) + ')',
                    {36, colour, true}, barIndent, colour);
    for (const std::string& message : cause.messages)
        sheet.paragraph(printed(message), {33, sheet.colours().text}, barIndent, colour);
    if (!cause.remedy.empty())
        sheet.paragraph("Remedy: " + printed(cause.remedy), {33, sheet.colours().muted}, barIndent, colour);
    sheet.skip(30);
}

void drawSection(Sheet& sheet, const document::Section& section, bool plotsFollow)
{
    constexpr double paragraphRoom = 110;
    const bool onlyFigures = !section.figures.empty() && !section.table && section.causes.empty();
    sheet.skip(40);
    sheet.need(90 +
               (paragraphRoom * static_cast<double>(std::min<std::size_t>(section.paragraphs.size(), 2))) +
               (onlyFigures ? figureHeight(section.figures.front()) : leastAfterHeading));
    sheet.paragraph(printed(section.title), {50, sheet.colours().text, true});
    for (const std::string& text : section.paragraphs)
        sheet.paragraph(printed(text), {33, sheet.colours().muted});
    sheet.skip(12);
    for (const document::Cause& cause : section.causes)
        drawCause(sheet, cause);
    if (section.table)
        drawTable(sheet, *section.table, plotsFollow ? mostRowsBeforePlots : mostTableRows);
    drawFigures(sheet, section.figures);
}

} // namespace

void writePdfReport(const Report& report, const fs::path& path, const std::stop_token& stop)
{
    const document::Document content = document::compose(report);
    // QPdfWriter would not notice a full disk.
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    Sheet sheet(bytes, printed(content.title), stop);
    drawOpening(sheet, content);
    const auto hasPlots = [](const document::Section& section) { return !section.figures.empty(); };
    for (std::span rest = content.sections; !rest.empty(); rest = rest.subspan(1))
        drawSection(sheet, rest.front(), std::ranges::any_of(rest, hasPlots));
    if (!sheet.finish())
        throw outputError("Cannot draw {}.", path.string());
    OutputFile file(path, path.string());
    file.write(0, bytes.data().toStdString());
    file.finish();
}

} // namespace quantloupe
