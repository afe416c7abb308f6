#include "core/library/public_results.h"

#include "core/compare/compare.h"
#include "core/planning/plan_verdict.h"
#include "core/report/number_text.h"
#include "core/results/evaluation_verdict.h"
#include "core/results/finding_code.h"
#include "core/results/verdict.h"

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

ModelEvaluation::Candidate publicCandidate(const CandidateResult& result)
{
    ModelEvaluation::Candidate figures{.name = result.name,
                                       .kind = std::string(candidateKindName(result.kind)),
                                       .bytes = result.bytes,
                                       .bitsPerWeight = result.bitsPerWeight,
                                       .activations = result.activations,
                                       .kvCache = result.kvCache,
                                       .top1Agreement = result.top1Agreement,
                                       .perplexity = result.perplexity,
                                       .tiedWith = result.tiedWith};
    if (const auto& kl = result.kl)
        figures.kl = ModelEvaluation::Divergence{kl->mean, kl->standardError, kl->median, kl->p99, kl->max};
    for (const LayerError& layer : result.layers)
        figures.layers.push_back({layer.layer, layer.relativeError, layer.tokenError});
    for (const HurtToken& token : result.hurtTokens) {
        figures.worstTokens.push_back({token.window, token.position, token.kl, token.context,
                                       token.originalChoice, token.candidateChoice});
    }
    for (const StaticClipping& clipping : result.clippings)
        figures.clippings.push_back(
            {clipping.tensor, clipping.limit, clipping.largest, clipping.clippedShare});
    return figures;
}

ModelEvaluation::Input publicInput(const ActivationRange& range)
{
    ModelEvaluation::Input figures{.tensor = range.tensor,
                                   .layer = range.layer,
                                   .largest = range.largest,
                                   .rms = range.rms,
                                   .usualChannel = range.usualChannel,
                                   .staticClippedTokens = range.staticClippedTokens};
    for (const OutlierChannel& outlier : range.outliers)
        figures.outliers.push_back({outlier.channel, outlier.largest});
    return figures;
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
    for (std::size_t scheme = 0; scheme < figures.totals.size(); ++scheme)
        figures.totals[scheme].estimatedKl = estimatedKl(analysis, scheme);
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

ModelEvaluation publicEvaluation(const Evaluation& evaluation, const GateOptions& gates)
{
    ModelEvaluation figures{.verdict = joined(evaluationVerdict(evaluation), " "),
                            .backend = evaluation.backend,
                            .text = evaluation.text,
                            .windows = evaluation.windows,
                            .context = evaluation.context,
                            .referenceBytes = evaluation.referenceBytes,
                            .referenceBitsPerWeight = evaluation.referenceBitsPerWeight,
                            .referencePerplexity = evaluation.referencePerplexity,
                            .findings = publicFindings(evaluation.findings),
                            .passed = gates.passes(evaluation.findings)};
    std::ranges::transform(evaluation.results, std::back_inserter(figures.results), publicCandidate);
    std::ranges::transform(evaluation.activations, std::back_inserter(figures.activations), publicInput);
    return figures;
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
    WrittenModel figures{.bytes = written.bytes,
                         .resumedShards = written.resumedShards,
                         .setAside = {written.setAside.begin(), written.setAside.end()}};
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
    ModelReport figures{.version = report.version, .command = report.command};
    if (const auto* check = std::get_if<CheckResult>(&report.result))
        figures.result = publicCheck(*check, gates);
    else if (const auto* plan = std::get_if<Plan>(&report.result))
        figures.result = publicPlan(*plan, gates);
    else if (const auto* evaluation = std::get_if<Evaluation>(&report.result))
        figures.result = publicEvaluation(*evaluation, gates);
    else if (const auto& analysis = std::get<Analysis>(report.result); analysis.other.empty())
        figures.result = publicAnalysis(analysis, gates);
    else
        figures.result = publicComparison(analysis, gates);
    return figures;
}

} // namespace quantloupe
