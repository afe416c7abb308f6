#include "core/compute/hardware.h"

#include "app/cli/command.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/report/json_reports.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

void printDevice(Console& out, const DeviceDescription& device)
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
}

std::vector<Finding> runHardware(const Arguments& arguments, Console& out)
{
    const HardwareDescription hardware = describeHardware();
    if (arguments.has(Option::Json)) {
        writeHardwareJson(hardware, out.sink());
        return {};
    }
    for (const DeviceDescription& device : hardware.devices) {
        if (&device != hardware.devices.data())
            out.line();
        printDevice(out, device);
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
  quantloupe hardware --json | jq '.devices[0].features'
)";
}

} // namespace

Command hardwareCommand()
{
    return {.name = "hardware",
            .summary = "Show what each device here supports",
            .options = {Option::Json},
            .details = hardwareDetails,
            .run = runHardware};
}

} // namespace quantloupe::cli
