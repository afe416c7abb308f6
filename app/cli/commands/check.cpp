#include "core/checks/check.h"

#include "app/cli/batch_table.h"
#include "app/cli/findings_summary.h"
#include "app/cli/job.h"
#include "app/cli/reports.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/maps/pooled_maps.h"
#include "core/report/check_json.h"

#include <fmt/core.h>

#include <utility>

namespace quantloupe::cli {
namespace {

void printCheckVerdict(Console& out, const CheckResult& result, double seconds)
{
    const std::string effort =
        result.headersOnly
            ? ""
            : fmt::format(" · read {} in {}", bytesText(result.bytesScanned), durationText(seconds));
    out.line();
    out.line({{checkVerdict(result), verdictStyle(result.findings)}, {effort, Style::Dim}});

    if (result.tensorParallelSizes)
        out.paragraph({}, tensorParallelText(*result.tensorParallelSizes));
    out.line();
    out.line({{"Not checked", Style::Dim}});
    for (const std::string& sentence : result.notChecked)
        out.paragraph({{"  · ", Style::Dim}}, sentence, Style::Dim);
}

std::vector<Finding> runCheck(const Arguments& arguments, Console& out)
{
    CheckRequest request{.filter = filterFrom(arguments),
                         .headersOnly = arguments.has(Option::HeadersOnly),
                         .verifyHashes = arguments.has(Option::VerifyHashes)};
    const Job job(arguments);
    Reports reports(arguments);
    const auto checkpoint = Checkpoint::salvage(arguments.text(Option::Checkpoint));

    const bool summarizes = !arguments.has(Option::Json) && !arguments.has(Option::Quiet);
    std::size_t printed = 0;
    const auto printNewFindings = [&](std::span<const Finding> all) {
        std::vector<Finding> findings(all.begin() + std::exchange(printed, all.size()), all.end());
        arguments.gates.allow(findings);
        printFindings(out, findings, arguments.has(Option::All));
    };
    if (summarizes) {
        request.onHeaders = [&](const CheckResult& early) {
            printCheckpointTitle(out, *checkpoint, countText(early.tensors, "tensor"));
            printNewFindings(early.findings);
            out.flush();
        };
    }

    CheckResult result;
    std::string device;
    const double seconds = job.run("Checking", {}, [&](const Execution& execution) {
        device = execution.backend->name();
        result = check(*checkpoint, request, execution);
    });
    arguments.gates.allow(result.findings);
    if (arguments.table != nullptr)
        arguments.table->add(result);
    if (reports.wanted()) {
        reports.addInput(*checkpoint);
        reports.write(reports.make(result, device, job, [&](std::uint64_t bytes, const Execution& execution) {
            return poolCheckMaps(*checkpoint, result, bytes, execution, request.filter);
        }));
    }
    if (summarizes) {
        printNewFindings(result.findings);
        printCheckVerdict(out, result, seconds);
    } else if (arguments.has(Option::Json)) {
        writeCheckJson(result, out.sink());
    }
    return std::move(result.findings);
}

std::string checkDetails()
{
    return R"(Prints what the headers show at once, and then reads every value, code and
scale. A damaged or absent shard is a finding, and the rest is still checked.
The exit status is 1 if there is an error, and 3 only if nothing opens.

Examples:
  quantloupe check ./model-fp8
  quantloupe check ./model-fp8 --headers-only
  quantloupe check ./models/*
  quantloupe check openai-community/gpt2 --verify-hashes
  quantloupe check ./model --fail-on warning --allow 'missing-scale:*.mtp.*'
)";
}

} // namespace

Command checkCommand()
{
    return {.name = "check",
            .summary = "Say whether a checkpoint is sound, and why not",
            .options = {Option::Checkpoint, Option::HeadersOnly, Option::VerifyHashes, Option::FailOn,
                        Option::Allow, Option::Include, Option::Exclude, Option::All, Option::Device,
                        Option::Simd, Option::Threads, Option::Report, Option::Replace, Option::Json,
                        Option::Quiet},
            .details = checkDetails,
            .run = runCheck,
            .repeated = Option::Checkpoint,
            .whyNotInParts = "it judges scales by those of the whole model, so parts could miss faults"};
}

} // namespace quantloupe::cli
