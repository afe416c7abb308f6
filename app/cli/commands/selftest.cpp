#include "app/cli/findings_summary.h"
#include "app/cli/job_monitor.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/jobs/device_jobs.h"
#include "core/report/json_reports.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

void printSelftest(Console& out, const SelftestResult& result, double seconds)
{
    out.line({{"Backends against the scalar reference", Style::Bold},
              {" · " + durationText(seconds), Style::Dim}});
    out.line();
    std::vector<Line> rows;
    rows.reserve(result.backends.size());
    for (const BackendChecks& tested : result.backends) {
        rows.push_back({tested.backend, fmt::format("{} of {}", tested.passed(), tested.checks.size()),
                        tested.passed() == tested.checks.size() ? Span("agrees", Style::Good)
                                                                : Span("disagrees", Style::Bad)});
    }
    printTable(out, {{"Backend"}, {"Checks passed", Align::Right}, {"Result"}}, rows);
    printFindings(out, result.findings, false);
}

std::vector<Finding> runSelftest(const Arguments& arguments, Console& out)
{
    SelftestOutcome outcome = runInTerminal(SelftestJob(), arguments, "Testing");
    if (arguments.has(Option::Json))
        writeSelftestJson(outcome.result, out.sink());
    else if (!arguments.has(Option::Quiet))
        printSelftest(out, outcome.result, outcome.seconds);
    return std::move(outcome.result.findings);
}

std::string selftestDetails()
{
    return R"(Here auto means all: every SIMD target of the CPU, and every GPU. Each runs
every kind of scheme on awkward values, and then whole jobs on several threads;
the reference itself runs only those jobs. Scales, codes and counts must be
equal, and sums within 1e-5. If one is not, the exit status is 1.

Examples:
  quantloupe selftest
  quantloupe selftest --device cuda:1 --quiet
)";
}

} // namespace

Command selftestCommand()
{
    return {.name = "selftest",
            .summary = "Check that every backend here agrees with the scalar reference",
            .options = {Option::Device, Option::Simd, Option::Json, Option::Quiet},
            .details = selftestDetails,
            .run = runSelftest};
}

} // namespace quantloupe::cli
