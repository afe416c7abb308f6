#include "app/cli/analysis_summary.h"

#include "app/cli/error_chart.h"
#include "app/cli/findings_summary.h"
#include "app/cli/part_option.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/report/written_text.h"
#include "core/results/name_folding.h"
#include "core/results/verdict.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe::cli {
namespace {

constexpr std::size_t standoutsShown = 5;
constexpr std::size_t skipReasonsShown = 6;
/// Of the signal. It lifts a pooled SQNR by about half a decibel.
constexpr double notableLosslessShare = 0.1;

bool hasEstimatedKl(std::span<const SchemeVerdict> verdicts)
{
    return std::ranges::any_of(verdicts,
                               [](const SchemeVerdict& verdict) { return verdict.estimatedKl.has_value(); });
}

std::string estimatedKlText(const SchemeVerdict& verdict)
{
    return verdict.estimatedKl ? fmt::format("{:.2g}", *verdict.estimatedKl) : std::string(noNumber);
}

void printTotals(Console& out, const Analysis& analysis, std::span<const SchemeVerdict> verdicts)
{
    const bool hasEstimates = hasEstimatedKl(verdicts);
    std::vector<Line> rows;
    for (std::size_t scheme = 0; scheme < verdicts.size(); ++scheme) {
        const SchemeVerdict& verdict = verdicts[scheme];
        const SchemeResult& total = verdict.total;
        rows.push_back(
            {{analysis.schemes[scheme], Style::Accent},
             decimalText(total.bitsPerWeight(), 2),
             writtenSizeText(analysis, scheme),
             writtenShareText(analysis, scheme),
             {sqnrText(total.errors), total.errors.nonfiniteDecoded > 0 ? Style::Bad : Style::Bold},
             {decimalText(verdict.worstDb, 1), verdict.standouts.empty() ? Style::Plain : Style::Warning},
             decimalText(verdict.medianDb, 1),
             decimalText(verdict.bestDb, 1)});
        if (hasEstimates)
            rows.back().emplace_back(estimatedKlText(verdict), Style::Bold);
        else if (total.errors.weightedNoise)
            rows.back().emplace_back(weightedErrorText(total.errors), Style::Bold);
    }
    std::vector<Column> columns{
        {"Scheme"}, {"Bits/weight", Align::Right}, {writtenSizeTitle(analysis), Align::Right}};
    for (const char* title : {"Of stored", "SQNR", "Worst", "Median", "Best"})
        columns.push_back({title, Align::Right});
    if (hasEstimates)
        columns.push_back({"Est. KL", Align::Right});
    else if (verdicts.front().total.errors.weightedNoise)
        columns.push_back({"Weighted", Align::Right});
    printTable(out, columns, rows);
}

/// Attention masks and the like lose nothing, and can put a total above that of every real weight.
void printLosslessNote(Console& out, const Analysis& analysis, std::span<const SchemeVerdict> verdicts)
{
    for (std::size_t scheme = 0; scheme < verdicts.size(); ++scheme) {
        std::vector<NameToFold> lossless;
        double signal = 0;
        for (const TensorAnalysis& tensor : analysis.tensors) {
            const ErrorStats& errors = tensor.results[scheme].errors;
            if (errors.noise == 0 && errors.signal > 0 && !tensor.isQuantized) {
                lossless.push_back({tensor.name});
                signal += errors.signal;
            }
        }
        const ErrorStats& total = verdicts[scheme].total.errors;
        if (total.noise == 0 || signal < notableLosslessShare * total.signal)
            continue;
        const std::vector<FoldedName> names = foldNames(lossless);
        out.paragraph({},
                      fmt::format("The SQNR of {} is lifted by {} that it stores exactly ({}{}); see the "
                                  "median, or use --exclude.",
                                  analysis.schemes[scheme], countText(lossless.size(), "tensor"),
                                  names.front().text, names.size() > 1 ? " and more" : ""),
                      Style::Dim);
        return;
    }
}

void printVerdict(Console& out, const Analysis& analysis, std::size_t scheme, const SchemeVerdict& verdict)
{
    out.paragraph({}, verdict.sqnrSentence);
    const auto shown = std::span(verdict.standouts).first(std::min(verdict.standouts.size(), standoutsShown));
    int nameWidth = 0;
    int whyWidth = 0;
    for (const Standout& standout : shown) {
        nameWidth = std::max(nameWidth, Span(analysis.tensors[standout.tensor].name).width());
        whyWidth = std::max(whyWidth, Span(standout.why).width());
    }

    for (const Standout& standout : shown) {
        const TensorAnalysis& tensor = analysis.tensors[standout.tensor];
        const Span sqnr(fmt::format("{:>9}  ", sqnrText(tensor.results[scheme].errors)), Style::Warning);
        const Span name(tensor.name, Style::Bold);
        if (sqnr.width() + nameWidth + 2 + whyWidth <= out.width()) {
            out.line({sqnr, name, spaces(nameWidth + 2 - name.width()), {standout.why, Style::Dim}});
        } else {
            out.line({sqnr, name});
            out.paragraph({spaces(sqnr.width())}, standout.why, Style::Dim);
        }
    }
    if (const std::size_t more = verdict.standouts.size() - shown.size(); more > 0)
        out.line({{fmt::format("  and {} more; --json has every tensor", countText(more)), Style::Dim}});
}

void printHarm(Console& out, const Analysis& analysis, std::size_t scheme, const SchemeVerdict& verdict)
{
    out.line();
    out.line({{analysis.schemes[scheme], Style::Accent},
              " has an estimated KL of ",
              {estimatedKlText(verdict), Style::Bold},
              verdict.mostHarmful.empty() ? "." : ". These tensors have the largest shares of it:"});
    for (const HarmShare& harm : verdict.mostHarmful)
        out.line({fmt::format("{:>8.1f}%  ", 100 * harm.share),
                  {analysis.tensors[harm.tensor].name, Style::Bold}});
    if (verdict.unweighedTensors > 0) {
        out.paragraph({},
                      fmt::format("That leaves out {} of unknown importance.",
                                  countText(verdict.unweighedTensors, "tensor")),
                      Style::Warning);
    }
}

/// For importance that weighs inputs only.
void printWeightiest(Console& out, const Analysis& analysis, std::size_t scheme, double total)
{
    std::vector<std::pair<double, std::string_view>> shares;
    for (const TensorAnalysis& tensor : analysis.tensors) {
        const SchemeResult& result = tensor.results[scheme];
        if (const double error = result.errors.weightedNoise.value_or(0); error > 0 && result.whyKept.empty())
            shares.emplace_back(error / total, tensor.name);
    }
    if (shares.size() < 2)
        return;
    std::ranges::sort(shares, std::greater());
    out.line({"By the importance file, the largest shares of its weighted error are:"});
    for (const auto& [share, name] : std::span(shares).first(std::min(shares.size(), standoutsShown)))
        out.line({fmt::format("{:>8.1f}%  ", 100 * share), {name, Style::Bold}});
}

void printSkipped(Console& out, std::span<const SkippedTensor> skipped)
{
    std::map<std::string_view, std::uint64_t> counts;
    for (const SkippedTensor& tensor : skipped)
        ++counts[tensor.reason];
    std::vector<std::string> reasons;
    for (const auto& [reason, count] : counts) {
        if (reasons.size() == skipReasonsShown) {
            reasons.emplace_back("and more, which --json lists");
            break;
        }
        reasons.push_back(counts.size() == 1 ? std::string(reason)
                                             : fmt::format("{} ({})", reason, countText(count)));
    }
    out.paragraph({},
                  fmt::format("Skipped {}. {}: {}.", countText(skipped.size(), "tensor"),
                              counts.size() == 1 ? "Reason" : "Reasons", joined(reasons, "; ")),
                  Style::Dim);
}

void printMeasurements(Console& out, const Analysis& analysis)
{
    std::vector<SchemeVerdict> verdicts;
    std::vector<ChartSeries> series;
    for (std::size_t scheme = 0; scheme < analysis.schemes.size(); ++scheme) {
        verdicts.push_back(judgeScheme(analysis, scheme));
        series.push_back({analysis.schemes[scheme], verdicts.back().total.errors});
    }
    std::uint64_t storedBytes = 0;
    for (const TensorAnalysis& tensor : analysis.tensors)
        storedBytes += tensor.storedBytes;

    out.line({fmt::format("{}, {}, {} as stored", countText(analysis.tensors.size(), "tensor"),
                          countText(verdicts.front().total.elements, "weight"), bytesText(storedBytes))});
    if (!analysis.skipped.empty())
        printSkipped(out, analysis.skipped);
    if (const std::string quantized = quantizedInputText(analysis); !quantized.empty())
        out.paragraph({}, quantized, Style::Warning);
    out.line();
    printTotals(out, analysis, verdicts);
    printLosslessNote(out, analysis, verdicts);
    for (std::size_t scheme = 0; scheme < verdicts.size(); ++scheme) {
        if (verdicts[scheme].estimatedKl)
            printHarm(out, analysis, scheme, verdicts[scheme]);
    }
    if (hasEstimatedKl(verdicts))
        out.paragraph({}, estimatedKlExplained, Style::Dim);
    printErrorChart(out, series);
    for (std::size_t scheme = 0; scheme < verdicts.size(); ++scheme) {
        out.line();
        printVerdict(out, analysis, scheme, verdicts[scheme]);
        if (const std::optional<double> weighted = verdicts[scheme].total.errors.weightedNoise;
            weighted && !verdicts[scheme].estimatedKl)
            printWeightiest(out, analysis, scheme, *weighted);
        if (const std::string kept = keptTensorsText(analysis, scheme); !kept.empty())
            out.paragraph({}, kept, Style::Dim);
    }
}

} // namespace

void printAnalysisSummary(Console& out, const Analysis& analysis, std::optional<double> seconds, Part part)
{
    out.line({{analysis.checkpoint, Style::Bold},
              {fmt::format(" · {} · {}", analysis.backend, seconds ? durationText(*seconds) : "saved"),
               Style::Dim}});
    if (analysis.tensors.empty()) {
        out.line({part.index == 0 ? "There is no matrix of floats to analyze."
                                  : "No matrix is left for this part."});
        if (!analysis.skipped.empty())
            printSkipped(out, analysis.skipped);
    } else {
        printMeasurements(out, analysis);
    }
    printFindings(out, analysis.findings, false);
}

} // namespace quantloupe::cli
