#include "app/cli/job.h"
#include "app/cli/plan_summary.h"
#include "app/cli/reports.h"
#include "app/cli/wording.h"
#include "core/base/byte_size.h"
#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/planning/plan_importance.h"
#include "core/report/plan_json.h"
#include "core/report/plan_recipe.h"

namespace quantloupe::cli {
namespace {

Budget budgetFrom(const Arguments& arguments)
{
    if (arguments.has(Option::Bits) == arguments.has(Option::Size))
        throw usageError("Give one budget: --bits, as in --bits 4.5, or --size, as in --size 6GB.");
    const std::optional<double> bits = arguments.number(Option::Bits);
    if (!bits)
        return {Budget::Kind::Bytes,
                static_cast<double>(parseByteSize(arguments.text(Option::Size), "--size"))};
    if (*bits <= 0)
        throw usageError("--bits takes a number above 0, not {}.", arguments.text(Option::Bits));
    return {Budget::Kind::BitsPerWeight, *bits};
}

/// Before the weights are read, which may take an hour.
void requirePlanOutputs(const Arguments& arguments)
{
    for (const Option option : {Option::PlanOutput, Option::Recipe}) {
        if (arguments.has(option))
            requireDestination(destinationFrom(arguments, option, arguments.text(option)));
    }
}

/// Both texts are made first, so that a plan which is no recipe leaves no file.
void savePlan(const Arguments& arguments, const Plan& plan)
{
    std::map<Option, std::string> texts;
    for (const auto& [option, write] : {std::pair(Option::PlanOutput, &writePlanJson),
                                        std::pair(Option::Recipe, &writeLlmCompressorRecipe)}) {
        if (arguments.has(option))
            write(plan, [&text = texts[option]](std::string_view piece) { text += piece; });
    }
    for (const auto& [option, text] : texts)
        writeToDestination(destinationFrom(arguments, option, arguments.text(option)), text);
}

void printNextStep(Console& out, const Arguments& arguments)
{
    out.line();
    if (arguments.has(Option::Recipe))
        out.line({"Wrote ", {arguments.text(Option::Recipe), Style::Bold}, ", a recipe for llm-compressor."});
    if (!arguments.has(Option::PlanOutput)) {
        out.line({{"Add -o plan.json to save the plan for `quantloupe quantize --plan`.", Style::Dim}});
        return;
    }
    const auto operand = [&](Option option) { return shellWord(pathOperand(arguments.text(option))); };
    out.line({"Wrote ", {arguments.text(Option::PlanOutput), Style::Bold}, ". To write the checkpoint:"});
    out.line({fmt::format("  quantloupe quantize {} --plan {}{} -o quantized", operand(Option::Checkpoint),
                          operand(Option::PlanOutput),
                          arguments.has(Option::Importance) ? " --importance " + operand(Option::Importance)
                                                            : "")});
}

std::vector<Finding> runPlan(const Arguments& arguments, Console& out)
{
    const Budget budget = budgetFrom(arguments);
    PlanRequest request{.target = arguments.text(Option::Target),
                        .layout = arguments.text(Option::Layout),
                        .filter = filterFrom(arguments),
                        .budget = budget};
    if (arguments.has(Option::Candidates))
        request.schemes = parseSchemes(joined(arguments.all(Option::Candidates), ","));
    const Job job(arguments);
    Reports reports(arguments);
    requirePlanOutputs(arguments);
    const auto checkpoint = Checkpoint::open(arguments.text(Option::Checkpoint));
    request.importance = importanceFrom(arguments, *checkpoint);

    std::shared_ptr<const Planner> planner;
    Plan plan;
    const double seconds =
        job.run("Planning", workloadOf(*checkpoint, request), [&](const Execution& execution) {
            planner = Planner::measure(checkpoint, request, execution);
            plan = planner->solve(budget);
        });
    arguments.gates.allow(plan.findings);
    if (request.importance && arguments.has(Option::PlanOutput))
        locateImportanceFrom(arguments.text(Option::PlanOutput), *request.importance, plan);
    savePlan(arguments, plan);
    if (reports.wanted()) {
        reports.addInput(*checkpoint);
        reports.write(reports.make(plan, plan.backend, job));
    }

    if (arguments.has(Option::Json)) {
        writePlanJson(plan, out.sink());
    } else if (!arguments.has(Option::Quiet)) {
        printPlanSummary(out, plan, *planner, budget, seconds);
        printNextStep(out, arguments);
    }
    return std::move(plan.findings);
}

std::string planDetails()
{
    return R"(Finds the least total error within the budget. Only linear layers are planned,
and those that runtimes fuse share a scheme. The default candidates are integers
of 3 to 8 bits, and keep is always one. The plan is JSON that you may edit.

Examples:
  quantloupe plan demo --bits 4.5
  quantloupe plan ./model --size 6GB --target vllm -o plan.json
  quantloupe plan ./model --bits 4.5 --importance imatrix.gguf -o plan.json
  quantloupe plan ./model --bits 6 --scheme nvfp4,fp8 --recipe gptq.yaml
)";
}

} // namespace

Command planCommand()
{
    return {.name = "plan",
            .summary = "Choose a scheme for each tensor, within a budget",
            .options = {Option::Checkpoint, Option::Bits,    Option::Size,    Option::PlanOutput,
                        Option::Candidates, Option::Target,  Option::Layout,  Option::Importance,
                        Option::Recipe,     Option::Include, Option::Exclude, Option::Replace,
                        Option::FailOn,     Option::Allow,   Option::Device,  Option::Simd,
                        Option::Threads,    Option::Report,  Option::Json,    Option::Quiet},
            .details = planDetails,
            .run = runPlan};
}

} // namespace quantloupe::cli
