#include "app/cli/job.h"
#include "app/cli/quantization_summary.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/planning/plan_file.h"
#include "core/planning/plan_importance.h"
#include "core/report/quantization_json.h"

namespace quantloupe::cli {
namespace {

SchemeChoice schemeChoiceFrom(const Arguments& arguments)
{
    SchemeChoice choice{.rules = arguments.all(Option::Rule),
                        .filter = filterFrom(arguments),
                        .layout = arguments.text(Option::Layout)};
    if (arguments.has(Option::OneScheme) && arguments.has(Option::Plan))
        throw usageError("Give --scheme or --plan, not both; --rule changes single tensors of either.");
    if (arguments.has(Option::Plan)) {
        choice.plan = readPlan(arguments.text(Option::Plan));
    } else if (arguments.has(Option::OneScheme)) {
        const std::string typed = arguments.text(Option::OneScheme);
        if (contains(typed, ","))
            throw usageError("quantize takes one --scheme; --rule GLOB=SCHEME or --plan mixes several.");
        choice.scheme = parseScheme(typed);
    } else if (choice.rules.empty()) {
        throw usageError("Say what to write: --scheme, as in --scheme fp8, or --plan.");
    }
    return choice;
}

std::vector<Finding> runQuantize(const Arguments& arguments, Console& out)
{
    const SchemeChoice choice = schemeChoiceFrom(arguments);
    const WriteOptions options = writeOptionsFrom(arguments);
    const std::optional<double> minimumDb = arguments.number(Option::MinSqnr);
    if (minimumDb && options.dryRun)
        throw usageError("--dry-run measures nothing for --min-sqnr to judge; `quantloupe analyze` does.");
    const Job job(arguments);
    const auto checkpoint = Checkpoint::open(arguments.text(Option::Checkpoint));
    const Assignments assignments = assignSchemes(*checkpoint, choice);
    auto importance = importanceFrom(arguments, *checkpoint);
    if (choice.plan)
        importance = importanceForPlan(*choice.plan, *checkpoint, importance, arguments.text(Option::Plan));

    QuantizeResult result;
    const double seconds =
        job.run("Quantizing", workloadOf(assignments, options), [&](const Execution& execution) {
            result = quantize(*checkpoint, assignments, importance.get(), options, execution);
        });
    std::vector<Finding>& findings = result.analysis.findings;
    // The last part answers for all: mpirun would kill the others if an earlier one said no.
    const bool answers = result.written.isComplete || options.dryRun;
    if (minimumDb && answers)
        std::ranges::move(gateOnSqnr(result.analysis, *minimumDb), std::back_inserter(findings));
    arguments.gates.allow(findings);

    if (arguments.has(Option::Json)) {
        writeQuantizationJson(assignments.layout->name, options, result, out.sink());
    } else if (!arguments.has(Option::Quiet)) {
        printQuantizationSummary(out, *checkpoint, *assignments.layout, options, result, seconds,
                                 arguments.has(Option::All));
    }
    if (!answers)
        return {};
    return std::move(findings);
}

std::string quantizeDetails()
{
    return R"(Linear layers are quantized. Embeddings, heads, routers, norms and whatever
--include and --exclude leave out are copied. The layout is fp8 for the preset
fp8, and else compressed-tensors; a scheme that it cannot hold is refused, with
those that it can. The output appears only when it is whole, and the same
command goes on from where an interrupted one stopped.

Examples:
  quantloupe quantize demo --scheme fp8 -o ./demo-fp8
  quantloupe quantize ./model --scheme int4:group128 -o ./out --dry-run
  quantloupe quantize ./model --scheme nvfp4 --rule '*.down_proj.*=e4m3:channel' -o ./out
  quantloupe quantize ./model --plan plan.json --importance imatrix.gguf -o ./out
  mpirun -n 4 quantloupe quantize ./model --scheme fp8 --part auto -o ./out
)";
}

} // namespace

Command quantizeCommand()
{
    return {.name = "quantize",
            .summary = "Write a quantized checkpoint that other tools load",
            .options = {Option::Checkpoint, Option::Output,    Option::OneScheme,  Option::Plan,
                        Option::Rule,       Option::Layout,    Option::Importance, Option::Include,
                        Option::Exclude,    Option::ShardSize, Option::Part,       Option::Force,
                        Option::DryRun,     Option::MinSqnr,   Option::FailOn,     Option::Allow,
                        Option::All,        Option::Device,    Option::Simd,       Option::Threads,
                        Option::Json,       Option::Quiet},
            .details = quantizeDetails,
            .run = runQuantize};
}

} // namespace quantloupe::cli
