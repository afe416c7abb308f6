// The library's jobs. Each turns its options into a request for core/jobs, as the command line does.

#include "core/base/error.h"
#include "core/jobs/analyze_job.h"
#include "core/jobs/calibrate_job.h"
#include "core/jobs/check_job.h"
#include "core/jobs/compare_job.h"
#include "core/jobs/dequantize_job.h"
#include "core/jobs/evaluate_job.h"
#include "core/jobs/plan_job.h"
#include "core/jobs/quantize_job.h"
#include "core/jobs/report_job.h"
#include "core/library/model_state.h"
#include "core/library/public_results.h"

#include <cmath>

namespace quantloupe {
namespace {

template <typename Options>
JobContext contextOf(const Options& options)
{
    if (options.threads < 0 || options.threads > Execution::maxThreads)
        throw usageError("A job takes from 0 to {} threads, not {}.", Execution::maxThreads, options.threads);
    JobContext context{.stop = options.stop};
    context.backend.threads = options.threads;
    if constexpr (requires { options.device; })
        context.backend.device = options.device ? deviceText(*options.device) : "auto";
    if (options.onProgress)
        context.onProgress = [&](Progress progress) { options.onProgress(progress.done, progress.total); };
    return context;
}

GateOptions gatesOf(const GateSettings& settings, std::optional<double> minSqnrDb = {})
{
    if (minSqnrDb && !std::isfinite(*minSqnrDb))
        throw usageError("minSqnrDb takes a finite number, not {}.", *minSqnrDb);
    return {.failOn = settings.failOnWarning ? "warning" : "error",
            .allowed = settings.allow,
            .minSqnrDb = minSqnrDb};
}

std::vector<Scheme> schemesOf(const std::vector<std::string>& texts)
{
    std::string list;
    for (const std::string& text : texts)
        list += (list.empty() ? "" : ",") + text;
    return texts.empty() ? std::vector<Scheme>() : parseSchemes(list);
}

TextOptions textOf(const TextSettings& settings)
{
    return {
        {settings.files.begin(), settings.files.end()}, settings.tokens, settings.context, settings.tokenIds};
}

template <typename Options>
ImportanceInput importanceOf(const Options& options)
{
    ImportanceInput importance{.path = options.importance};
    if (options.calibration)
        importance.calibration = textOf(*options.calibration);
    importance.validate();
    return importance;
}

/// Nothing for an empty path.
std::optional<Destination> fileToWrite(const fs::path& path, bool force)
{
    return path.empty() ? std::nullopt : std::optional(Destination{.path = path, .force = force});
}

template <typename Options>
WriteOptions writingOf(const Options& options)
{
    if (options.output.empty())
        throw usageError("Set output to the folder to write.");
    if (options.maxShardBytes == 0)
        throw usageError("maxShardBytes takes a number above 0.");
    return {.output = options.output,
            .maxShardBytes = options.maxShardBytes,
            .force = options.force,
            .dryRun = options.dryRun};
}

Budget budgetOf(const PlanOptions& options)
{
    if (!options.like.empty()) {
        if (options.bitsPerWeight || options.bytes)
            throw usageError("A plan that is like a copy has no budget: set like, bitsPerWeight or bytes.");
        return {};
    }
    if (options.bitsPerWeight.has_value() == options.bytes.has_value())
        throw usageError("Set one budget: bitsPerWeight or bytes.");
    const Budget budget = options.bytes ? Budget{Budget::Kind::Bytes, static_cast<double>(*options.bytes)}
                                        : Budget{.limit = options.bitsPerWeight.value_or(0)};
    if (!std::isfinite(budget.limit) || budget.limit <= 0)
        throw usageError("The budget takes a number above 0, not {}.", budget.limit);
    return budget;
}

/// The command line that gives the same result as a call. Reports quote it.
class EquivalentCommand {
public:
    explicit EquivalentCommand(std::vector<std::string> start) : m_words(std::move(start)) {}

    void addFlag(const char* option, bool isSet)
    {
        if (isSet)
            m_words.emplace_back(option);
    }

    /// Adds nothing for an empty value.
    void add(const char* option, const std::string& value)
    {
        if (!value.empty())
            m_words.insert(m_words.end(), {option, value});
    }

    void addEach(const char* option, const std::vector<std::string>& values)
    {
        for (const std::string& value : values)
            add(option, value);
    }

    template <typename Number>
    void addNumber(const char* option, const std::optional<Number>& value)
    {
        if (value)
            add(option, fmt::format("{}", *value));
    }

    void addText(const TextSettings& text)
    {
        for (const auto& file : text.files)
            add("--text", file.string());
        addNumber("--tokens", text.tokens);
        addNumber("--context", text.context);
        add("--token-ids", text.tokenIds.string());
    }

    template <typename Options>
    void addImportance(const Options& options)
    {
        add("--importance", options.importance.string());
        addFlag("--calibrate", options.calibration.has_value());
        // The text options of `evaluate` choose the text to judge on.
        if constexpr (requires { options.text; })
            addText(options.text);
        else if (options.calibration)
            addText(*options.calibration);
    }

    /// Adds the options that all jobs with reports have, and returns the reports to write.
    template <typename Options>
    ReportOptions reportsOf(const Options& options)
    {
        if constexpr (requires { options.include; }) {
            addEach("--include", options.include);
            addEach("--exclude", options.exclude);
        }
        add("--fail-on", options.gates.failOnWarning ? "warning" : "");
        addEach("--allow", options.gates.allow);
        return {.files = destinationsOf(options.reports), .commandWords = m_words};
    }

    static std::vector<Destination> destinationsOf(const ReportSettings& reports)
    {
        std::vector<Destination> files;
        files.reserve(reports.files.size());
        for (const auto& file : reports.files)
            files.push_back({.path = file, .force = reports.force});
        return files;
    }

private:
    std::vector<std::string> m_words;
};

} // namespace

ModelAnalysis Model::analyze(const AnalysisOptions& options) const
{
    EquivalentCommand command({"analyze", m_state->input.name});
    command.addEach("--scheme", options.schemes);
    command.addImportance(options);
    command.addNumber("--min-sqnr", options.minSqnrDb);
    const AnalyzeJob job{.checkpoint = m_state->input,
                         .schemes = schemesOf(options.schemes),
                         .filter = {options.include, options.exclude},
                         .importance = importanceOf(options),
                         .gates = gatesOf(options.gates, options.minSqnrDb),
                         .reports = command.reportsOf(options)};
    return publicAnalysis(runJob(job, contextOf(options)).analysis, job.gates);
}

ModelCheck Model::check(const std::string& name, const CheckOptions& options)
{
    EquivalentCommand command({"check", name});
    command.addFlag("--headers-only", options.headersOnly);
    command.addFlag("--verify-hashes", options.verifyHashes);
    const CheckJob job{.checkpoint = {name},
                       .filter = {options.include, options.exclude},
                       .headersOnly = options.headersOnly,
                       .verifyHashes = options.verifyHashes,
                       .gates = gatesOf(options.gates),
                       .reports = command.reportsOf(options)};
    return publicCheck(runJob(job, contextOf(options)).result, job.gates);
}

ModelComparison Model::compare(const Model& copy, const ComparisonOptions& options) const
{
    EquivalentCommand command({"compare", m_state->input.name, copy.m_state->input.name});
    command.addEach("--map", options.maps);
    command.addImportance(options);
    command.addNumber("--min-sqnr", options.minSqnrDb);
    const CompareJob job{.original = m_state->input,
                         .copy = copy.m_state->input,
                         .filter = {options.include, options.exclude},
                         .maps = options.maps,
                         .importance = importanceOf(options),
                         .gates = gatesOf(options.gates, options.minSqnrDb),
                         .reports = command.reportsOf(options)};
    return publicComparison(runJob(job, contextOf(options)).comparison, job.gates);
}

ModelEvaluation Model::evaluate(const std::vector<Model>& copies, const EvaluationOptions& options) const
{
    EvaluateJob job{.original = m_state->input,
                    .schemes = schemesOf(options.schemes),
                    .planFiles = {options.planFiles.begin(), options.planFiles.end()},
                    .hasNoiseFloor = options.noiseFloor,
                    .importance = importanceOf(options),
                    .text = textOf(options.text),
                    .savedTokenIds = fileToWrite(options.savedTokenIds, options.force),
                    .rounding = {options.activations, options.kvCache},
                    .maxKl = options.maxKl,
                    .gates = gatesOf(options.gates)};
    std::vector<std::string> operands{"evaluate", m_state->input.name};
    for (const Model& copy : copies)
        operands.push_back(job.copies.emplace_back(copy.m_state->input).name);
    EquivalentCommand command(std::move(operands));
    command.addEach("--scheme", options.schemes);
    for (const auto& plan : options.planFiles)
        command.add("--plan", plan.string());
    command.addFlag("--noise-floor", options.noiseFloor);
    command.add("--activations", options.activations);
    command.add("--kv-cache", options.kvCache);
    command.addImportance(options);
    command.addNumber("--max-kl", options.maxKl);
    job.reports = command.reportsOf(options);
    return publicEvaluation(runJob(job, contextOf(options)).evaluation, job.gates);
}

ModelCalibration Model::calibrate(const CalibrationOptions& options) const
{
    if (options.output.empty())
        throw usageError("Set output to the importance file to write.");
    const Destination output{.path = options.output, .force = options.force};
    const CalibrateJob job{.checkpoint = m_state->input,
                           .output = output,
                           .text = textOf(options.text),
                           .savedTokenIds = fileToWrite(options.savedTokenIds, options.force),
                           .savedLabels = fileToWrite(options.savedLabels, options.force)};
    const CalibrateOutcome outcome = runJob(job, contextOf(options));
    return {outcome.text, outcome.windows, outcome.context, outcome.weights, outcome.unreachedExperts};
}

ModelPlan Model::plan(const PlanOptions& options) const
{
    EquivalentCommand command({"plan", m_state->input.name});
    command.addNumber("--bits", options.bitsPerWeight);
    command.addNumber("--size", options.bytes);
    command.add("--like", options.like);
    command.addEach("--scheme", options.schemes);
    command.add("--target", options.target);
    command.add("--layout", options.layout);
    command.addImportance(options);
    const PlanJob job{.checkpoint = m_state->input,
                      .budget = budgetOf(options),
                      .like =
                          options.like.empty() ? std::nullopt : std::optional(CheckpointInput{options.like}),
                      .schemes = schemesOf(options.schemes),
                      .target = options.target,
                      .layout = options.layout,
                      .filter = {options.include, options.exclude},
                      .importance = importanceOf(options),
                      .planFile = fileToWrite(options.output, options.force),
                      .recipeFile = fileToWrite(options.recipe, options.force),
                      .tensorTypesFile = fileToWrite(options.tensorTypes, options.force),
                      .gates = gatesOf(options.gates),
                      .reports = command.reportsOf(options)};
    return publicPlan(runJob(job, contextOf(options)).plan, job.gates);
}

ModelQuantization Model::quantize(const QuantizeOptions& options) const
{
    if (options.plan && !options.planFile.empty())
        throw usageError("Set plan or planFile, not both.");
    const SchemeChoice choice{.rules = options.rules,
                              .filter = {options.include, options.exclude},
                              .layout = options.layout,
                              .target = options.target};
    QuantizeJob job{.checkpoint = m_state->input,
                    .choice = choice,
                    .planFile = options.planFile,
                    .importance = importanceOf(options),
                    .writing = writingOf(options),
                    .gates = gatesOf(options.gates, options.minSqnrDb)};
    if (!options.scheme.empty())
        job.choice.scheme = parseScheme(options.scheme);
    if (options.plan)
        job.choice.plan = enginePlan(*options.plan);
    const QuantizeOutcome outcome = runJob(job, contextOf(options));
    return {.layout = std::string(outcome.layout->name),
            .written = publicWritten(outcome.result.written),
            .analysis = publicAnalysis(outcome.result.analysis, job.gates),
            .loaders = namesOfWorkingLoaders(outcome.result.loaders)};
}

ModelDequantization Model::dequantize(const DequantizeOptions& options) const
{
    const DequantizeJob job{.checkpoint = m_state->input,
                            .request = {.writing = writingOf(options),
                                        .dtype = options.dtype,
                                        .filter = {options.include, options.exclude}},
                            .gates = gatesOf(options.gates)};
    return publicDequantization(runJob(job, contextOf(options)).result, job.gates);
}

ModelReport ModelReport::open(const std::vector<std::filesystem::path>& files,
                              const SavedReportOptions& options)
{
    const ReportJob job{.savedFiles = {files.begin(), files.end()},
                        .gates = gatesOf(options.gates, options.minSqnrDb),
                        .reports = {.files = EquivalentCommand::destinationsOf(options.reports)}};
    return publicReport(runJob(job), job.gates);
}

} // namespace quantloupe
