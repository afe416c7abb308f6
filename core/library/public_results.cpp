#include "core/library/public_results.h"

#include "core/base/error.h"
#include "core/compare/compare.h"
#include "core/planning/plan_verdict.h"
#include "core/results/finding_code.h"

namespace quantloupe {
namespace {

std::vector<ModelAnalysis::Loss> publicLosses(const Analysis& analysis, std::span<const SchemeResult> results)
{
    std::vector<ModelAnalysis::Loss> losses;
    for (const SchemeResult& result : results) {
        const ErrorStats& errors = result.errors;
        Histogram histogram = errors.histogram();
        losses.push_back({.scheme = analysis.schemes.at(losses.size()),
                          .bitsPerWeight = result.bitsPerWeight(),
                          .bytes = result.bytes(),
                          .mse = errors.mse(),
                          .sqnrDb = errors.sqnrDb(),
                          .maxAbsError = errors.maxAbsError,
                          .cosine = errors.cosine(),
                          .flushed = errors.flushed,
                          .nonfiniteDecoded = errors.nonfiniteDecoded,
                          .weightedError = errors.weightedNoise,
                          .histogramEdges = std::move(histogram.edges),
                          .histogramCounts = std::move(histogram.counts),
                          .whyKept = result.whyKept});
    }
    return losses;
}

ModelAnalysis::Finding::Severity publicSeverity(Severity severity)
{
    using Public = ModelAnalysis::Finding::Severity;
    if (severity == Severity::Error)
        return Public::Error;
    return severity == Severity::Warning ? Public::Warning : Public::Note;
}

std::vector<ModelAnalysis::Finding> publicFindings(const std::vector<Finding>& findings)
{
    std::vector<ModelAnalysis::Finding> copies;
    copies.reserve(findings.size());
    for (const Finding& finding : findings) {
        const FindingKind kind = kindOf(finding.code);
        copies.push_back({std::string(kind.spelling), publicSeverity(finding.severity), finding.tensor,
                          finding.message, finding.expected, finding.found, std::string(kind.remedy)});
    }
    return copies;
}

ModelAnalysis::Measured publicMeasured(const Analysis& analysis, const TensorAnalysis& tensor)
{
    const ValueStats& values = tensor.values;
    const auto ifAny = [&](double value) { return values.finite > 0 ? std::optional(value) : std::nullopt; };
    Counterpart copy = tensor.counterpart.value_or(Counterpart());
    return {.name = tensor.name,
            .nonfinite = values.nonfinite,
            .min = ifAny(values.min),
            .max = ifAny(values.max),
            .rms = values.rms(),
            .results = publicLosses(analysis, tensor.results),
            .copyNames = std::move(copy.names),
            .copyLayout = std::move(copy.layout),
            .cause = std::string(spellingOf(copy.cause)),
            .expectedSqnrDb = copy.expectedSqnrDb};
}

} // namespace

ModelAnalysis publicAnalysis(const Analysis& analysis, const GateOptions& gates)
{
    ModelAnalysis figures{.backend = analysis.backend,
                          .totals = publicLosses(analysis, analysis.totals()),
                          .findings = publicFindings(analysis.findings),
                          .passed = gates.passes(analysis.findings)};
    for (std::size_t scheme = 0; scheme < analysis.written.size(); ++scheme) {
        if (!analysis.written[scheme].isEstimate)
            figures.totals.at(scheme).writtenBytes = analysis.written[scheme].bytes;
    }
    for (const TensorAnalysis& tensor : analysis.tensors)
        figures.tensors.push_back(publicMeasured(analysis, tensor));
    for (const SkippedTensor& tensor : analysis.skipped)
        figures.skipped.push_back({tensor.name, tensor.reason});
    return figures;
}

ModelComparison publicComparison(const Analysis& comparison, const GateOptions& gates)
{
    return {.verdict = comparisonVerdict(comparison), .analysis = publicAnalysis(comparison, gates)};
}

ModelCheck publicCheck(const CheckResult& result, const GateOptions& gates)
{
    return {.verdict = checkVerdict(result),
            .tensorCount = result.tensors,
            .bytesScanned = result.bytesScanned,
            .tensorParallelSizes = result.tensorParallelSizes,
            .notChecked = result.notChecked,
            .findings = publicFindings(result.findings),
            .passed = gates.passes(result.findings)};
}

ModelPlan publicPlan(const Plan& plan, const GateOptions& gates)
{
    ModelPlan figures{.verdict = planVerdict(plan),
                      .layout = plan.layout,
                      .target = plan.target,
                      .bytes = plan.bytes,
                      .bitsPerWeight = plan.bitsPerWeight,
                      .measure = plan.measure,
                      .error = plan.error,
                      .importanceFile = plan.importanceFile,
                      .importanceSha256 = plan.importanceSha256,
                      .findings = publicFindings(plan.findings),
                      .passed = gates.passes(plan.findings)};
    for (const PlannedTensor& tensor : plan.tensors)
        figures.tensors.push_back({tensor.name, tensor.scheme, tensor.elements, tensor.bytes, tensor.error});
    return figures;
}

Plan enginePlan(const ModelPlan& plan)
{
    Plan result{.layout = plan.layout,
                .target = plan.target,
                .measure = plan.measure,
                .importanceFile = plan.importanceFile,
                .importanceSha256 = plan.importanceSha256};
    for (const ModelPlan::Choice& choice : plan.tensors)
        result.tensors.push_back({choice.name, choice.scheme, choice.elements, choice.bytes, choice.error});
    return result;
}

WrittenModel publicWritten(const WriteResult& written)
{
    WrittenModel figures{
        .bytes = written.bytes, .resumedShards = written.resumedShards, .setAside = written.setAside};
    for (const WrittenFile& file : written.files)
        figures.files.push_back({file.name, file.bytes});
    for (const LeftOutFile& file : written.leftOut)
        figures.leftOut.push_back(file.name);
    return figures;
}

ModelDequantization publicDequantization(const DequantizeResult& result, const GateOptions& gates)
{
    return {.tensorCount = result.tensors,
            .dequantizedCount = result.dequantized,
            .written = publicWritten(result.written),
            .findings = publicFindings(result.written.findings),
            .passed = gates.passes(result.written.findings)};
}

ModelReport publicReport(const Report& report, const GateOptions& gates)
{
    if (std::holds_alternative<Evaluation>(report.result))
        throw usageError("ModelReport cannot hold a saved evaluation. Read it with `quantloupe report`.");
    ModelReport figures{.version = report.version, .command = report.command};
    if (const auto* check = std::get_if<CheckResult>(&report.result))
        figures.result = publicCheck(*check, gates);
    else if (const auto* plan = std::get_if<Plan>(&report.result))
        figures.result = publicPlan(*plan, gates);
    else if (const auto& analysis = std::get<Analysis>(report.result); analysis.other.empty())
        figures.result = publicAnalysis(analysis, gates);
    else
        figures.result = publicComparison(analysis, gates);
    return figures;
}

} // namespace quantloupe
