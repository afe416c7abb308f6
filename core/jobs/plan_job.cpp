#include "core/jobs/plan_job.h"

#include "core/base/error.h"
#include "core/importance/importance_file.h"
#include "core/jobs/calibration.h"
#include "core/jobs/transfer.h"
#include "core/planning/copied_choices.h"
#include "core/planning/plan_importance.h"
#include "core/planning/plan_verdict.h"
#include "core/report/plan_json.h"
#include "core/report/plan_recipe.h"
#include "core/report/plan_tensor_types.h"

namespace quantloupe {

namespace {

/// For a plan that is like a copy, in which no tensor has a choice.
constexpr Budget anyBudget{.limit = 128};

/// A file that holds the plan as text.
struct PlanOutput {
    Destination destination;
    std::string (*compose)(const Plan&, const Checkpoint&) = nullptr;
};

template <void (*Write)(const Plan&, const TextSink&)>
std::string composedPlan(const Plan& plan, const Checkpoint& /*checkpoint*/)
{
    std::string text;
    Write(plan, [&text](std::string_view piece) { text += piece; });
    return text;
}

std::vector<fs::path> inputsOfPlanning(const PlanJob& job)
{
    return job.like ? inputPaths({job.checkpoint, *job.like}, job.importance)
                    : inputPaths({job.checkpoint}, job.importance);
}

/// Each one is kept from replacing the job's inputs, its reports and the others.
std::vector<PlanOutput> planOutputsOf(const PlanJob& job)
{
    std::vector<fs::path> inUse = inputsOfPlanning(job);
    for (const Destination& report : job.reports.files)
        inUse.push_back(report.path);
    std::vector<PlanOutput> outputs;
    if (job.planFile)
        outputs.push_back({protecting(*job.planFile, inUse), composedPlan<writePlanJson>});
    if (job.recipeFile)
        outputs.push_back({protecting(*job.recipeFile, inUse), composedPlan<writeLlmCompressorRecipe>});
    if (job.tensorTypesFile)
        outputs.push_back({protecting(*job.tensorTypesFile, inUse), tensorTypesOfPlan});
    for (PlanOutput& output : outputs) {
        for (const PlanOutput& other : outputs) {
            if (&other != &output)
                output.destination.inUse.push_back(other.destination.path);
        }
    }
    return outputs;
}

void requireExportable(const PlanJob& job, const PlanRequest& request)
{
    const bool isGguf =
        chooseCandidates(request.schemes, request.target, request.layout, {}).layout->isGguf();
    if (job.tensorTypesFile && !isGguf)
        throw usageError("--tensor-types is for llama-quantize, so it needs --target llama.cpp.");
    if (job.recipeFile && isGguf)
        throw usageError("llm-compressor writes no GGUF, so this plan has no --recipe. --tensor-types "
                         "exports it for llama-quantize.");
}

/// Where a calibration is saved, so that the plan can be used later. `inUse` lacks the job's reports.
std::optional<Destination> calibrationFileOf(const PlanJob& job, std::vector<fs::path> inUse)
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

WeightReading readingOfPlanning(const PlanJob& job, const Checkpoint& checkpoint)
{
    return {.checkpoint = &checkpoint,
            .isRead = acceptedBy(job.filter),
            .calibrates = job.importance.calibrates()};
}

PlanRequest planRequestOf(const PlanJob& job, const std::shared_ptr<const Checkpoint>& checkpoint,
                          std::optional<Budget> budget, const JobContext& context)
{
    PlanRequest request{.schemes = job.schemes,
                        .target = job.target,
                        .layout = job.layout,
                        .filter = job.filter,
                        .budget = budget};
    if (job.like) {
        request.like = readCopiedChoices(*checkpoint, *job.like->open(context.stop));
        request.budget.reset();
        if (job.target.empty() && job.layout.empty() && request.like->layout != nullptr)
            request.layout = request.like->layout->name;
    }
    requireExportable(job, request);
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
    std::vector<fs::path> inUse = inputsOfPlanning(job);
    for (const PlanOutput& output : outputs)
        inUse.push_back(output.destination.path);
    ReportFiles reports(job.reports, inUse);
    for (const PlanOutput& output : outputs)
        requireDestination(output.destination);
    const std::optional<Destination> calibrationFile = calibrationFileOf(job, inUse);
    if (calibrationFile)
        requireDestination(*calibrationFile);

    const auto checkpoint = job.checkpoint.open(context.stop);
    const JobTransfer transfer({readingOfPlanning(job, *checkpoint)}, context);
    const PlanRequest request = planRequestOf(job, checkpoint, job.budget, context);

    PlanOutcome outcome{.checkpoint = checkpoint};
    Plan& plan = outcome.plan;
    outcome.seconds = runStage(
        JobStage::Working, workloadOf(*checkpoint, request), context, [&](const Execution& execution) {
            const auto planner = Planner::measure(checkpoint, request, execution);
            plan = planner->solve(request.like ? anyBudget : job.budget);
            outcome.rivalText = request.like
                                    ? fmt::format("The choices follow those of {}.", request.like->title)
                                    : planRivalText(plan, job.budget, planner->uniformPlans());
        });
    gates.allow(plan.findings);

    beginStage(JobStage::Saving, context);
    if (calibrationFile) {
        outcome.savedImportance = calibrationFile->path;
        plan.importanceFile = calibrationFile->path.filename().string();
    } else if (request.importance && job.planFile) {
        locateImportanceFrom(job.planFile->path, *request.importance, plan);
    }
    // All texts are composed first, so that no file is written if the plan cannot be put as a recipe.
    std::vector<std::string> texts;
    std::ranges::transform(outputs, std::back_inserter(texts),
                           [&](const PlanOutput& output) { return output.compose(plan, *checkpoint); });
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
    const JobTransfer transfer({readingOfPlanning(job, *checkpoint)}, context);
    const PlanRequest request = planRequestOf(job, checkpoint, std::nullopt, context);
    std::shared_ptr<const Planner> planner;
    runStage(JobStage::Working, workloadOf(*checkpoint, request), context,
             [&](const Execution& execution) { planner = Planner::measure(checkpoint, request, execution); });
    return planner;
}

} // namespace quantloupe
