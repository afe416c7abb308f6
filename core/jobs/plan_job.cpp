#include "core/jobs/plan_job.h"

#include "core/planning/plan_importance.h"
#include "core/planning/plan_verdict.h"
#include "core/report/plan_json.h"
#include "core/report/plan_recipe.h"

namespace quantloupe {

namespace {

/// A file that holds the plan as text.
struct PlanOutput {
    Destination destination;
    void (*compose)(const Plan&, const TextSink&) = nullptr;
};

/// Each one is kept from replacing the job's inputs, its reports and the other.
std::vector<PlanOutput> planOutputsOf(const PlanJob& job)
{
    std::vector<std::filesystem::path> inUse = inputPaths({job.checkpoint}, job.importance);
    for (const Destination& report : job.reports.files)
        inUse.push_back(report.path);
    std::vector<PlanOutput> outputs;
    if (job.planFile)
        outputs.push_back({protecting(*job.planFile, inUse), writePlanJson});
    if (job.recipeFile)
        outputs.push_back({protecting(*job.recipeFile, inUse), writeLlmCompressorRecipe});
    if (outputs.size() == 2) {
        outputs[0].destination.inUse.push_back(outputs[1].destination.path);
        outputs[1].destination.inUse.push_back(outputs[0].destination.path);
    }
    return outputs;
}

/// All texts are composed first, so that no file is written if the plan cannot be put as a recipe.
void writePlanOutputs(const Plan& plan, std::span<const PlanOutput> outputs)
{
    std::vector<std::string> texts;
    for (const PlanOutput& output : outputs)
        output.compose(plan, [&text = texts.emplace_back()](std::string_view piece) { text += piece; });
    for (std::size_t index = 0; index < outputs.size(); ++index)
        writeToDestination(outputs[index].destination, texts[index]);
}

PlanRequest planRequestOf(const PlanJob& job, const Checkpoint& checkpoint)
{
    return {.schemes = job.schemes,
            .target = job.target,
            .layout = job.layout,
            .filter = job.filter,
            .importance = job.importance.open(checkpoint)};
}

} // namespace

PlanOutcome runJob(const PlanJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    requireDevice(context);
    const std::vector<PlanOutput> outputs = planOutputsOf(job);
    std::vector<std::filesystem::path> inUse = inputPaths({job.checkpoint}, job.importance);
    for (const PlanOutput& output : outputs)
        inUse.push_back(output.destination.path);
    ReportFiles reports(job.reports, inUse);
    for (const PlanOutput& output : outputs)
        requireDestination(output.destination);

    const auto checkpoint = job.checkpoint.open(context.stop);
    PlanRequest request = planRequestOf(job, *checkpoint);
    request.budget = job.budget;

    PlanOutcome outcome;
    Plan& plan = outcome.plan;
    outcome.seconds = runStage(
        JobStage::Working, workloadOf(*checkpoint, request), context, [&](const Execution& execution) {
            const auto planner = Planner::measure(checkpoint, request, execution);
            plan = planner->solve(job.budget);
            outcome.rivalText = planRivalText(plan, job.budget, planner->uniformPlans());
        });
    gates.allow(plan.findings);

    beginStage(JobStage::Saving, context);
    if (request.importance && job.planFile)
        locateImportanceFrom(job.planFile->path, *request.importance, plan);
    writePlanOutputs(plan, outputs);
    if (reports.wanted()) {
        reports.hideFoldersOf(*checkpoint);
        reports.write(reports.make(plan, plan.backend, context), context);
    }
    return outcome;
}

std::shared_ptr<const Planner> measurePlanner(const PlanJob& job, const JobContext& context)
{
    requireDevice(context);
    const auto checkpoint = job.checkpoint.open(context.stop);
    const PlanRequest request = planRequestOf(job, *checkpoint);
    std::shared_ptr<const Planner> planner;
    runStage(JobStage::Working, workloadOf(*checkpoint, request), context,
             [&](const Execution& execution) { planner = Planner::measure(checkpoint, request, execution); });
    return planner;
}

} // namespace quantloupe
