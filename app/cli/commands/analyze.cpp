#include "core/analysis/analyze.h"

#include "app/cli/analysis_summary.h"
#include "app/cli/batch_table.h"
#include "app/cli/job.h"
#include "app/cli/reports.h"
#include "app/cli/wording.h"
#include "core/analysis/parts.h"
#include "core/analysis/workload.h"
#include "core/base/list_of.h"
#include "core/checks/gates.h"
#include "core/formats/number_format.h"
#include "core/maps/pooled_maps.h"
#include "core/report/json_reports.h"
#include "core/writing/write_preview.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

std::vector<std::string> gatesThatChangeFindings(const Arguments& arguments)
{
    std::vector<std::string> gates = arguments.all(Option::Allow);
    std::ranges::sort(gates);
    if (const std::optional<double> minimumDb = arguments.number(Option::MinSqnr))
        gates.push_back(fmt::format("{}", *minimumDb));
    return gates;
}

std::vector<Finding> runAnalyze(const Arguments& arguments, Console& out)
{
    const std::string typed = joined(arguments.all(Option::Scheme), ",");
    AnalysisRequest request{.schemes = parseSchemes(typed.empty() ? defaultSchemes : typed),
                            .filter = filterFrom(arguments),
                            .part = arguments.part};
    const std::optional<double> minimumDb = arguments.number(Option::MinSqnr);
    const Job job(arguments);
    Reports reports(arguments);
    const auto checkpoint = Checkpoint::open(arguments.text(Option::Checkpoint));
    request.importance = importanceFrom(arguments, *checkpoint);
    request.previews = previewWrites(*checkpoint, request.schemes, request.filter);

    Analysis analysis;
    const double seconds =
        job.run("Analyzing", workloadOf(*checkpoint, request),
                [&](const Execution& execution) { analysis = analyze(*checkpoint, request, execution); });
    // A part may be left with no tensor; the first only if there is none at all.
    if (minimumDb && (!analysis.tensors.empty() || request.part.index == 0))
        std::ranges::move(gateOnSqnr(analysis, *minimumDb), std::back_inserter(analysis.findings));
    arguments.gates.allow(analysis.findings);
    if (arguments.table != nullptr)
        arguments.table->add(analysis);
    if (reports.wanted()) {
        reports.addInput(*checkpoint);
        Report report =
            reports.make(analysis, analysis.backend, job,
                         std::bind_front(poolAnalysisMaps, std::cref(*checkpoint), std::cref(analysis)));
        report.part = request.part;
        if (!request.part.isWhole())
            report.job = analysisJobDigest(*checkpoint, request, gatesThatChangeFindings(arguments));
        reports.write(report);
    }

    if (arguments.has(Option::Json))
        writeAnalysisJson(analysis, out.sink());
    else if (!arguments.has(Option::Quiet))
        printAnalysisSummary(out, analysis, seconds, request.part);
    return std::move(analysis.findings);
}

std::string analyzeDetails()
{
    return fmt::format(R"(A scheme is FORMAT:GRANULARITY[:OPTION...], or a preset, in any letter case.
`quantloupe formats` explains each word.
  Formats: {}
  Granularities: {}
  Options: {}
  Presets: {}

SQNR is the power of the weights over that of their errors; 6 dB is worth a bit.

Examples:
  quantloupe analyze demo
  quantloupe analyze openai-community/gpt2 --scheme fp8,nvfp4,int4:group64:asym
  quantloupe analyze ./model --include '*.mlp.*' --json > analysis.json
  quantloupe analyze ./model --report analysis.html --report summary.md
  quantloupe analyze ./model-a ./model-b --report '{{name}}.md'
  mpirun -n 4 quantloupe analyze ./model --part auto --report 'part{{part}}.h5'
  quantloupe analyze ./model --importance imatrix.gguf
  quantloupe analyze ./model --scheme int8:channel --min-sqnr 35 --quiet
)",
                       listOf(numberFormats(), &NumberFormat::name, " "),
                       listOf(granularityWords(), &SchemeWord::spelling, " "),
                       listOf(optionWords(), &SchemeWord::spelling, " "),
                       listOf(presets(), &Preset::name, " "));
}

} // namespace

Command analyzeCommand()
{
    return {.name = "analyze",
            .summary = "Measure what each quantization scheme would lose",
            .options = {Option::Checkpoint, Option::Scheme, Option::Importance, Option::Include,
                        Option::Exclude, Option::MinSqnr, Option::FailOn, Option::Allow, Option::Device,
                        Option::Simd, Option::Threads, Option::Part, Option::Report, Option::Replace,
                        Option::Json, Option::Quiet},
            .details = analyzeDetails,
            .run = runAnalyze,
            .repeated = Option::Checkpoint};
}

} // namespace quantloupe::cli
