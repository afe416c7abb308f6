#include "app/cli/command.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/formats/number_format.h"
#include "core/formats/scheme.h"
#include "core/report/json_reports.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {
namespace {

Line numberFormatRow(const NumberFormat& format)
{
    Line row{{format.name, Style::Bold}, std::to_string(format.bits), fmt::format("{:g}", format.maxValue())};
    if (const auto& spec = format.floating) {
        row.insert(row.end(),
                   {fmt::format("2^{}", std::ilogb(spec->minNormal())), std::to_string(spec->exponentBits),
                    std::to_string(spec->mantissaBits), std::to_string(spec->bias)});
    } else {
        row.insert(row.end(), 4, {noNumber, Style::Dim});
    }
    return row;
}

void printMeaning(Console& out, std::string_view word, std::string_view meaning)
{
    out.paragraph({{fmt::format("  {:12}", word), Style::Bold}}, meaning);
}

std::vector<Finding> runFormats(const Arguments& arguments, Console& out)
{
    if (arguments.has(Option::Json)) {
        writeFormatsJson(out.sink());
        return {};
    }
    out.line({"A scheme is ", {"FORMAT:GRANULARITY[:OPTION...]", Style::Bold}, ", or a preset."});
    out.line();
    std::vector<Line> rows;
    for (const NumberFormat& format : numberFormats())
        rows.push_back(numberFormatRow(format));
    printTable(out,
               {{"Format"},
                {"Bits", Align::Right},
                {"Largest", Align::Right},
                {"Least normal", Align::Right},
                {"Exponent", Align::Right},
                {"Mantissa", Align::Right},
                {"Bias", Align::Right}},
               rows);

    const auto heading = [&out](std::string_view text) {
        out.line();
        out.line({{text, Style::Dim}});
    };
    heading("Granularity: the values that share a scale");
    for (const SchemeWord& word : granularityWords())
        printMeaning(out, word.spelling, word.meaning);
    heading("Option");
    for (const SchemeWord& word : optionWords())
        printMeaning(out, word.spelling, word.meaning);
    heading("Preset");
    for (const Preset& preset : presets())
        printMeaning(out, preset.name, preset.description);
    return {};
}

std::string formatsDetails()
{
    return R"(Examples:
  quantloupe formats
  quantloupe formats --json | jq '.formats[] | select(.name == "e4m3")'
)";
}

} // namespace

Command formatsCommand()
{
    return {.name = "formats",
            .summary = "List the number formats and presets, with their constants",
            .options = {Option::Json},
            .details = formatsDetails,
            .run = runFormats};
}

} // namespace quantloupe::cli
