#include "core/jobs/plan_job.h"

#include "core/importance/importance_file.h"
#include "core/jobs/calibration.h"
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
std::vector<std::string> composePlanOutputs(const Plan& plan, std::span<const PlanOutput> outputs)
{
    std::vector<std::string> texts;
    for (const PlanOutput& output : outputs)
        output.compose(plan, [&text = texts.emplace_back()](std::string_view piece) { text += piece; });
    return texts;
}

/// Where a calibration is saved, so that the plan can be used later. `inUse` lacks the job's reports.
std::optional<Destination> calibrationFileOf(const PlanJob& job, std::vector<std::filesystem::path> inUse)
{
    if (!job.planFile || !job.importance.calibration)
        return std::nullopt;
    for (const Destination& report : job.reports.files)
        inUse.push_back(report.path);
    Destination file = protecting(*job.planFile, inUse);
    file.path.replace_extension(".importance.safetensors");
    file.isOfSameKind = isImportanceFile;
    return file;
}

PlanRequest planRequestOf(const PlanJob& job, const std::shared_ptr<const Checkpoint>& checkpoint,
                          std::optional<Budget> budget, const JobContext& context)
{
    PlanRequest request{.schemes = job.schemes,
                        .target = job.target,
                        .layout = job.layout,
                        .filter = job.filter,
                        .budget = budget};
    if (job.importance.calibrates())
        Planner::requirePossible(checkpoint, request);
    request.importance = job.importance.open(*checkpoint, context);
    return request;
}

} // namespace

PlanOutcome runJob(const PlanJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    job.importance.validate();
    requireDevice(context);
    const std::vector<PlanOutput> outputs = planOutputsOf(job);
    std::vector<std::filesystem::path> inUse = inputPaths({job.checkpoint}, job.importance);
    for (const PlanOutput& output : outputs)
        inUse.push_back(output.destination.path);
    ReportFiles reports(job.reports, inUse);
    for (const PlanOutput& output : outputs)
        requireDestination(output.destination);
    const std::optional<Destination> calibrationFile = calibrationFileOf(job, inUse);
    if (calibrationFile)
        requireDestination(*calibrationFile);

    const auto checkpoint = job.checkpoint.open(context.stop);
    const PlanRequest request = planRequestOf(job, checkpoint, job.budget, context);

    PlanOutcome outcome{.checkpoint = checkpoint};
    Plan& plan = outcome.plan;
    outcome.seconds = runStage(
        JobStage::Working, workloadOf(*checkpoint, request), context, [&](const Execution& execution) {
            const auto planner = Planner::measure(checkpoint, request, execution);
            plan = planner->solve(job.budget);
            outcome.rivalText = planRivalText(plan, job.budget, planner->uniformPlans());
        });
    gates.allow(plan.findings);

    beginStage(JobStage::Saving, context);
    if (calibrationFile) {
        outcome.savedImportance = calibrationFile->path;
        plan.importanceFile = calibrationFile->path.filename().string();
    } else if (request.importance && job.planFile) {
        locateImportanceFrom(job.planFile->path, *request.importance, plan);
    }
    const std::vector<std::string> texts = composePlanOutputs(plan, outputs);
    if (calibrationFile)
        saveImportance(*request.importance, *calibrationFile);
    for (std::size_t index = 0; index < outputs.size(); ++index)
        writeToDestination(outputs[index].destination, texts[index]);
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
    const PlanRequest request = planRequestOf(job, checkpoint, std::nullopt, context);
    std::shared_ptr<const Planner> planner;
    runStage(JobStage::Working, workloadOf(*checkpoint, request), context,
             [&](const Execution& execution) { planner = Planner::measure(checkpoint, request, execution); });
    return planner;
}

} // namespace quantloupe
