#include "core/jobs/evaluate_job.h"

#include "core/base/error.h"
#include "core/inference/evaluate.h"
#include "core/jobs/transfer.h"
#include "core/planning/plan_file.h"
#include "core/planning/plan_importance.h"

#include <set>

namespace quantloupe {
namespace {

std::vector<fs::path> inputsOfEvaluation(const EvaluateJob& job)
{
    std::vector<fs::path> paths = inputPaths({job.original}, job.importance);
    for (const CheckpointInput& copy : job.copies)
        std::ranges::copy(copy.paths(), std::back_inserter(paths));
    std::ranges::copy(job.planFiles, std::back_inserter(paths));
    std::ranges::copy(job.text.paths(), std::back_inserter(paths));
    return paths;
}

/// Copies in different folders often have the same name. They are the first of the candidates.
void tellNamesApart(std::span<inference::Candidate> candidates,
                    std::span<const std::shared_ptr<const Checkpoint>> copies)
{
    for (std::size_t index = 0; index < copies.size(); ++index) {
        const Checkpoint& copy = *copies[index];
        const auto hasItsTitle = [&](const auto& other) { return other->title == copy.title; };
        if (copy.files.empty() || std::ranges::count_if(copies, hasItsTitle) == 1)
            continue;
        fs::path folder = fs::absolute(copy.files.front()).lexically_normal().parent_path();
        if (folder.filename() == copy.title)
            folder = folder.parent_path();
        candidates[index].result.name += " in " + folder.filename().string();
    }
    std::set<std::string> taken;
    for (inference::Candidate& candidate : candidates) {
        const std::string name = candidate.result.name;
        for (int number = 2; !taken.insert(candidate.result.name).second; ++number)
            candidate.result.name = fmt::format("{} ({})", name, number);
    }
}

/// The schemes, and then the plans. A calibration takes long, so it runs last, and only if one of them uses
/// it.
std::vector<inference::Candidate> simulatedCandidates(const EvaluateJob& job, std::span<const Plan> plans,
                                                      const Checkpoint& original,
                                                      const inference::CandidateMaker& maker,
                                                      const JobContext& context)
{
    auto importance = job.importance.calibrates() ? nullptr : job.importance.open(original, context);
    const auto importanceIf = [&](bool isNeeded) {
        if (isNeeded && job.importance.calibrates() && !Tokenizer::isPresentIn(original)) {
            throw inputError(
                "{} has no tokenizer, so --calibrate cannot read the built-in text. Run `quantloupe "
                "calibrate` with --token-ids, and give its file as --importance.",
                original.title);
        }
        if (isNeeded && !importance)
            importance = job.importance.open(original, context);
        return isNeeded || !job.importance.calibrates() ? importance : nullptr;
    };
    std::vector<inference::Candidate> ofPlans;
    for (std::size_t index = 0; index < plans.size(); ++index) {
        const Plan& plan = plans[index];
        const fs::path& file = job.planFiles[index];
        const auto given = importanceIf(plan.usedImportance() && plan.importanceFile.empty());
        ofPlans.push_back(
            maker.ofPlan(file.filename().string(), plan, importanceForPlan(plan, original, given, file)));
    }
    std::vector<inference::Candidate> candidates;
    const bool takesDefaults =
        job.hasDefaultSchemes && job.copies.empty() && plans.empty() && job.schemes.empty();
    for (const Scheme& scheme : takesDefaults ? parseSchemes(defaultSchemes) : job.schemes)
        candidates.push_back(maker.ofScheme(scheme, importanceIf(scheme.usesImportance())));
    std::ranges::move(ofPlans, std::back_inserter(candidates));
    return candidates;
}

/// All candidates take a layer in turn, so one pass serves them all.
std::vector<WeightReading> readingsOfEvaluation(const EvaluateJob& job, const Checkpoint& original,
                                                std::span<const std::shared_ptr<const Checkpoint>> copies)
{
    std::vector<WeightReading> readings;
    readings.push_back(
        {.checkpoint = &original, .calibrates = job.importance.calibrates(), .runsModel = true});
    for (const auto& copy : copies)
        readings.push_back({.checkpoint = copy.get(), .runsModel = true});
    return readings;
}

void addKlFindings(Evaluation& evaluation, double maxKl)
{
    for (const CandidateResult& result : evaluation.results) {
        if (!result.kl) {
            evaluation.findings.push_back(
                {FindingCode::HighKl, Severity::Error, std::nullopt,
                 result.name + " has no KL divergence, so it does not meet --max-kl."});
        } else if (result.kl->mean > maxKl && result.kind != CandidateKind::NoiseFloor) {
            evaluation.findings.push_back(
                {FindingCode::HighKl, Severity::Error, std::nullopt,
                 fmt::format("{} has a mean KL divergence of {:.3g}, which is above the limit of {}.",
                             result.name, result.kl->mean, maxKl),
                 fmt::format("at most {}", maxKl), fmt::format("{:.3g}", result.kl->mean)});
        }
    }
}

} // namespace

EvaluateOutcome runJob(const EvaluateJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    if (job.maxKl && !(*job.maxKl >= 0))
        throw usageError("--max-kl must be a number that is not negative.");
    job.rounding.validate();
    job.importance.validate();
    const JobContext onCpu = cpuContext(context);
    std::vector<Plan> plans;
    std::ranges::transform(job.planFiles, std::back_inserter(plans),
                           [](const auto& file) { return readPlan(file); });
    std::vector<fs::path> inUse = inputsOfEvaluation(job);
    const auto savedIds = requireOptionalDestination(job.savedTokenIds, isTokenIdsFile, inUse);
    ReportFiles reports(job.reports, inUse);

    const auto original = job.original.open(context.stop);
    const ReadScope scope(context.stop);
    const inference::CandidateMaker maker(*original, job.rounding);
    const inference::Candidate reference = maker.original();
    std::vector<std::shared_ptr<const Checkpoint>> copies;
    std::vector<inference::Candidate> candidates;
    candidates.reserve(job.copies.size());
    for (const CheckpointInput& copy : job.copies)
        candidates.push_back(maker.ofCopy(*copies.emplace_back(copy.open(context.stop))));
    const TokenWindows windows =
        makeTokenWindows(*original, job.text, TextUse::Evaluation, limitsOf(reference, candidates));

    const JobTransfer transfer(readingsOfEvaluation(job, *original, copies), context);
    std::ranges::move(simulatedCandidates(job, plans, *original, maker, onCpu),
                      std::back_inserter(candidates));
    if (job.hasNoiseFloor)
        candidates.push_back(maker.noiseFloor());
    tellNamesApart(candidates, copies);

    EvaluateOutcome outcome;
    Evaluation& evaluation = outcome.evaluation;
    outcome.seconds = runStage(JobStage::Working, {}, onCpu, [&](const Execution& execution) {
        evaluation = inference::evaluate(reference, candidates, windows, execution, job.onLayer);
    });
    evaluation.trace.isOfBuiltInText = job.text.paths().empty();
    if (job.maxKl)
        addKlFindings(evaluation, *job.maxKl);
    gates.allow(evaluation.findings);

    if (savedIds)
        writeToDestination(*savedIds, tokenIdsAsNpy(windows.ids, windows.context));
    if (reports.wanted()) {
        reports.hideFoldersOf(*original);
        for (const auto& copy : copies)
            reports.hideFoldersOf(*copy);
        reports.write(reports.make(evaluation, evaluation.backend, onCpu), onCpu);
    }
    return outcome;
}

} // namespace quantloupe
