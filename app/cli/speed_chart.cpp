#include "app/cli/speed_chart.h"

#include "app/cli/table.h"
#include "app/cli/wording.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {
namespace {

std::string billionsText(std::optional<double> perSecond)
{
    if (!perSecond)
        return std::string(noNumber);
    return decimalText(*perSecond / 1e9, *perSecond < 1e11 ? 2 : 0);
}

} // namespace

void printSpeedChart(Console& out, const DeviceSpeeds& speeds)
{
    const bool hasResident = speeds.dequantization.resident.has_value();
    std::vector<Column> columns{{"  Billion weights a second"}, {"From RAM", Align::Right}};
    if (hasResident)
        columns.push_back({"Resident", Align::Right});
    columns.emplace_back();

    double fastest = speeds.dequantization.forRanking();
    for (const SchemeSpeed& timed : speeds.schemes)
        fastest = std::max(fastest, timed.speed.forRanking());
    const int longest = std::clamp(out.width() - (hasResident ? 50 : 40), 1, 36);

    std::vector<Line> rows;
    const auto addRow = [&](const std::string& job, const Speed& speed, Style style) {
        Line& row = rows.emplace_back(Line{"  " + job, billionsText(speed.endToEnd)});
        if (hasResident)
            row.emplace_back(billionsText(speed.resident));
        const auto length = static_cast<int>(std::lround(speed.forRanking() / fastest * longest));
        row.emplace_back(repeated("━", std::max(length, 1)), style);
    };
    for (const SchemeSpeed& timed : speeds.schemes)
        addRow("analyze " + timed.scheme, timed.speed, Style::Accent);
    addRow("dequantize fp8 to BF16", speeds.dequantization, Style::Good);
    printTable(out, columns, rows);

    if (speeds.transfers) {
        out.line();
        out.paragraph({"  "},
                      fmt::format("Copies run at {} GB/s from RAM, and at {} GB/s within the GPU, counting "
                                  "reads and writes.",
                                  billionsText(speeds.transfers->hostToDevice),
                                  billionsText(speeds.transfers->deviceToDevice)));
    }
}

} // namespace quantloupe::cli
