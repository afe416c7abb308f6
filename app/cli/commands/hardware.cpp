#include "app/cli/job_monitor.h"
#include "app/cli/speed_chart.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/jobs/device_jobs.h"
#include "core/report/json_reports.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

void printDevice(Console& out, const DeviceDescription& device, const DeviceSpeeds* speeds)
{
    std::string size = countText(device.features.maxParallelOps, "thread");
    if (device.memoryBytes > 0)
        size += " · " + bytesText(device.memoryBytes);
    out.line({{deviceText(device.device), Style::Accent},
              "  ",
              {device.name, Style::Bold},
              {" · " + size, Style::Dim}});
    out.line();

    std::vector<Line> rows;
    for (const Capability& capability : device.capabilities) {
        const Style style = capability.present ? Style::Plain : Style::Dim;
        rows.push_back({capability.present ? Span("  yes", Style::Good) : Span("  no", style),
                        {capability.name, style},
                        {capability.gives, Style::Dim}});
    }
    printTable(out, {{}, {}, {}}, rows);
    out.line();

    const auto fact = [&out](std::string_view label, const std::string& text, Style style = Style::Plain) {
        out.paragraph({{fmt::format("  {:17}", label), Style::Dim}}, text, style);
    };
    std::vector<std::string> types;
    types.reserve(device.efficientTypes.size());
    for (const DType dtype : device.efficientTypes)
        types.emplace_back(dtypeName(dtype));
    if (device.device.kind == Device::Kind::Cpu)
        fact("--simd", joined(simdTargets()));
    fact("Efficient types", joined(types));
    fact("Block size", countText(device.blockSize, "element"));
    fact("", device.blockSizeReason, Style::Dim);
    fact("Fastest first", joined(device.ranking));
    fact("", device.rankingReason, Style::Dim);
    if (speeds != nullptr) {
        out.line();
        printSpeedChart(out, *speeds);
    }
}

std::vector<Finding> runHardware(const Arguments& arguments, Console& out)
{
    const HardwareJob job{.measure = arguments.has(Option::Measure)};
    const auto [hardware, speeds] = runInTerminal(job, arguments, "Measuring");
    if (arguments.has(Option::Json)) {
        writeHardwareJson(hardware, speeds, out.sink());
        return {};
    }
    for (std::size_t i = 0; i < hardware.devices.size(); ++i) {
        if (i > 0)
            out.line();
        printDevice(out, hardware.devices[i],
                    speeds.empty() || speeds[i].schemes.empty() ? nullptr : &speeds[i]);
    }
    if (!hardware.whyNoGpu.empty()) {
        out.line();
        out.paragraph({{"cuda", Style::Accent}, "  "}, hardware.whyNoGpu);
    }
    return {};
}

std::string hardwareDetails()
{
    return R"(Examples:
  quantloupe hardware
  quantloupe hardware --measure
  quantloupe hardware --json | jq '.devices[0].features'
)";
}

} // namespace

Command hardwareCommand()
{
    return {.name = "hardware",
            .summary = "Show what each device here supports, and how fast it is",
            .options = {Option::Measure, Option::Json},
            .details = hardwareDetails,
            .run = runHardware};
}

} // namespace quantloupe::cli
