#include "core/compare/compare.h"

#include "app/cli/batch_table.h"
#include "app/cli/comparison_summary.h"
#include "app/cli/job.h"
#include "app/cli/reports.h"
#include "core/compare/comparison_maps.h"
#include "core/report/json_reports.h"

namespace quantloupe::cli {
namespace {

std::vector<Finding> runCompare(const Arguments& arguments, Console& out)
{
    const std::optional<double> minimumDb = arguments.number(Option::MinSqnr);
    const Job job(arguments);
    Reports reports(arguments);
    const auto original = Checkpoint::open(arguments.text(Option::Original));
    const auto other = Checkpoint::open(arguments.text(Option::Other));
    const Pairing pairing =
        pairTensors(*original, *other, {filterFrom(arguments), arguments.all(Option::Map)});
    const auto importance = importanceFrom(arguments, *original);

    Analysis comparison;
    const double seconds = job.run("Comparing", {}, [&](const Execution& execution) {
        comparison = compare(*original, *other, pairing, execution, {}, importance.get());
    });
    if (importance)
        std::ranges::move(importance->findingsFor(filterFrom(arguments)),
                          std::back_inserter(comparison.findings));
    if (minimumDb)
        std::ranges::move(gateOnSqnr(comparison, *minimumDb), std::back_inserter(comparison.findings));
    arguments.gates.allow(comparison.findings);
    if (arguments.table != nullptr)
        arguments.table->add(comparison);
    if (reports.wanted()) {
        reports.addInput(*original);
        reports.addInput(*other);
        reports.write(
            reports.make(comparison, comparison.backend, job,
                         std::bind_front(poolComparisonMaps, std::cref(pairing), std::cref(comparison))));
    }

    if (arguments.has(Option::Json))
        writeAnalysisJson(comparison, out.sink());
    else if (!arguments.has(Option::Quiet))
        printComparisonSummary(out, comparison, seconds, arguments.has(Option::All));
    return std::move(comparison.findings);
}

std::string compareDetails()
{
    return R"(Tensors pair through common prefixes, GGUF's names and fused layers. --map
does the rest: it rewrites the names of ORIGINAL, of OTHER or of both, whichever
pairs the most. --include and --exclude take the names of ORIGINAL.

Expected is the SQNR of the copy's own kind of scheme, simulated on the
original. Only an SQNR well below it is suspect.

Examples:
  quantloupe compare ./model ./model-fp8
  quantloupe compare ./model ./model-fp8 ./model-int4 ./model-nvfp4
  quantloupe compare HuggingFaceTB/SmolLM2-135M-Instruct smollm2-q4_k_m.gguf
  quantloupe compare a.safetensors b.safetensors --map 'blocks\.(\d+)=layers.$1'
  quantloupe compare ./model ./model-int8 --min-sqnr 35 --fail-on warning
)";
}

} // namespace

Command compareCommand()
{
    return {.name = "compare",
            .summary = "Say what a copy of a model lost, and why",
            .options = {Option::Original, Option::Other, Option::Map, Option::Importance, Option::Include,
                        Option::Exclude, Option::MinSqnr, Option::FailOn, Option::Allow, Option::All,
                        Option::Device, Option::Simd, Option::Threads, Option::Report, Option::Replace,
                        Option::Json, Option::Quiet},
            .details = compareDetails,
            .run = runCompare,
            .repeated = Option::Other,
            .whyNotInParts = "it tells a rotated model from a damaged one by all its layers, so parts could "
                             "give wrong findings"};
}

} // namespace quantloupe::cli
