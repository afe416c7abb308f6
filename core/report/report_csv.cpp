#include "core/report/report_csv.h"

#include "core/base/text.h"
#include "core/report/make_report.h"
#include "core/report/number_text.h"
#include "core/report/printable.h"
#include "core/results/evaluation_verdict.h"
#include "core/results/finding_code.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <utility>

namespace quantloupe {
namespace {

/// Cells under the names of their columns, so that the heading cannot drift from the rows.
class CsvRow {
public:
    /// Always quoted, since some spreadsheets also split at semicolons and tabs.
    void text(std::string_view column, std::string_view value)
    {
        const std::string printable = printableText(value);
        const std::string_view start = trimmed(printable).substr(0, 1);
        std::string cell = !start.empty() && contains("=+-@", start) ? "\"'" : "\"";
        for (const char letter : printable)
            cell.append(letter == '"' ? 2 : 1, letter);
        add(column, printable.empty() ? "" : cell + '"');
    }

    template <typename Number>
    void number(std::string_view column, Number value)
    {
        add(column, std::isfinite(static_cast<double>(value)) ? fmt::format("{}", value) : "");
    }

    template <typename Number>
    void number(std::string_view column, std::optional<Number> value)
    {
        value ? number(column, *value) : add(column, "");
    }

    const std::string& heading() const { return m_heading; }
    const std::string& cells() const { return m_cells; }

private:
    void add(std::string_view column, std::string_view cell)
    {
        const std::string_view comma = m_heading.empty() ? "" : ",";
        m_heading.append(comma).append(column);
        m_cells.append(comma).append(cell);
    }

    std::string m_heading;
    std::string m_cells;
};

/// Ends every row in the same facts, which so outlive sorting, filtering and joining reports.
class CsvTable {
public:
    CsvTable(const Report& report, CsvRow facts, TextSink sink)
        : m_facts(std::move(facts)), m_sink(std::move(sink))
    {
        m_facts.text("version", report.version);
        m_facts.text("command", report.command);
        m_facts.text("device", report.device);
        m_facts.text("caveat", reportCaveat(report));
        if (!report.remark.empty())
            m_facts.text("remark", report.remark);
        m_facts.text("checksum", ""); // addReportChecksum() fills the last cell.
    }

    void add(const CsvRow& row)
    {
        if (!std::exchange(m_hasRows, true))
            writeLine(row.heading(), m_facts.heading());
        writeLine(row.cells(), m_facts.cells());
    }

    /// With no rows, the facts get one, which is empty in the columns of `model`.
    void finish(const CsvRow& model)
    {
        if (m_hasRows)
            return;
        writeLine(model.heading(), m_facts.heading());
        writeLine(std::string(std::ranges::count(model.heading(), ','), ','), m_facts.cells());
    }

private:
    void writeLine(std::string_view own, std::string_view facts)
    {
        m_sink(fmt::format("{},{}\r\n", own, facts));
    }

    CsvRow m_facts;
    TextSink m_sink;
    bool m_hasRows = false;
};

/// The codes of each tensor's findings.
class FindingCodes {
public:
    explicit FindingCodes(std::span<const Finding> findings)
    {
        for (const Finding& finding : findings) {
            if (!finding.tensor)
                continue;
            std::vector<std::string>& codes = m_codes[*finding.tensor];
            if (std::ranges::find(codes, spellingOf(finding.code)) == codes.end())
                codes.emplace_back(spellingOf(finding.code));
        }
    }

    std::string of(std::string_view tensor) const
    {
        const auto codes = m_codes.find(tensor);
        return codes == m_codes.end() ? "" : joined(codes->second, " ");
    }

private:
    std::map<std::string_view, std::vector<std::string>> m_codes;
};

CsvRow measuredCsvRow(const TensorAnalysis& tensor, std::string_view scheme, const SchemeResult& result,
                      bool isComparison, const FindingCodes& codes)
{
    const ErrorStats& errors = result.errors;
    CsvRow row;
    row.text("name", tensor.name);
    row.text("scheme", tensor.counterpart ? tensor.counterpart->layout : scheme);
    row.number("bits_per_weight", result.bitsPerWeight());
    row.number("sqnr_db", errors.sqnrDb());
    if (isComparison) {
        const Counterpart other = tensor.counterpart.value_or(Counterpart{});
        row.number("expected_sqnr_db", other.expectedSqnrDb);
        row.text("cause", spellingOf(other.cause));
        row.text("other_names", joined(other.names, " "));
    }
    row.number("mse", errors.mse());
    row.number("max_abs_error", errors.maxAbsError);
    row.number("cosine", errors.cosine());
    row.number("flushed", errors.flushed);
    row.number("nonfinite_decoded", errors.nonfiniteDecoded);
    row.number("weighted_error", errors.weightedNoise);
    row.text("shape", shapeText(tensor.shape));
    row.number("elements", result.elements);
    row.text("dtype", tensor.dtype);
    row.text("layout", tensor.layout);
    row.number("nonfinite", tensor.values.nonfinite);
    row.number("min", double{tensor.values.min});
    row.number("max", double{tensor.values.max});
    row.number("rms", tensor.values.rms());
    row.text("findings", codes.of(tensor.name));
    return row;
}

CsvRow findingCsvRow(const Finding& finding)
{
    CsvRow row;
    row.text("severity", severityName(finding.severity));
    row.text("code", spellingOf(finding.code));
    row.text("tensor", finding.tensor.value_or(""));
    row.text("message", finding.message);
    row.text("expected", finding.expected);
    row.text("found", finding.found);
    const auto place = [&](std::string_view column, std::int64_t Rect::* member) {
        row.number(column, finding.place ? std::optional((*finding.place).*member) : std::nullopt);
    };
    place("matrix", &Rect::matrix);
    place("row", &Rect::row);
    place("column", &Rect::col);
    place("rows", &Rect::rows);
    place("columns", &Rect::cols);
    row.text("remedy", kindOf(finding.code).remedy);
    return row;
}

CsvRow plannedCsvRow(const PlannedTensor& tensor, const FindingCodes& codes)
{
    CsvRow row;
    row.text("name", tensor.name);
    row.text("scheme", tensor.scheme);
    row.number("bits_per_weight",
               SchemeResult{.elements = tensor.elements, .storedBits = 8 * tensor.bytes}.bitsPerWeight());
    row.number("elements", tensor.elements);
    row.number("bytes", tensor.bytes);
    row.number("error", tensor.error);
    row.text("findings", codes.of(tensor.name));
    return row;
}

CsvRow candidateCsvRow(const RankedCandidate& ranked)
{
    const CandidateResult& candidate = *ranked.candidate;
    CsvRow row;
    const auto figure = [&](std::string_view column, double value) {
        row.number(column, candidate.kl ? std::optional(value) : std::nullopt);
    };
    const Divergence kl = candidate.kl.value_or(Divergence{});
    row.text("name", candidate.name);
    row.text("kind", candidateKindName(candidate.kind));
    row.number("bytes", candidate.bytes);
    row.number("bits_per_weight", candidate.bitsPerWeight);
    figure("kl_mean", kl.mean);
    figure("kl_standard_error", kl.standardError);
    figure("kl_median", kl.median);
    figure("kl_p99", kl.p99);
    figure("kl_max", kl.max);
    figure("top1_agreement", candidate.top1Agreement);
    figure("perplexity", candidate.perplexity);
    row.text("activations", candidate.activations);
    row.text("kv_cache", candidate.kvCache);
    row.text("beaten_by", ranked.beatenBy != nullptr ? ranked.beatenBy->name : "");
    row.text("tied_with", joined(candidate.tiedWith));
    const std::vector<LayerGrowth> worst = worstLayers(candidate, 1);
    row.number("worst_layer", worst.empty() ? std::nullopt : std::optional(worst.front().layer));
    return row;
}

void writeCsvOf(const Analysis& analysis, const Report& report, const TextSink& sink)
{
    const bool isComparison = !analysis.other.empty();
    CsvRow facts;
    facts.text("checkpoint", analysis.checkpoint);
    if (isComparison)
        facts.text("other", analysis.other);
    CsvTable table(report, facts, sink);
    const FindingCodes codes(analysis.findings);
    for (const TensorAnalysis& tensor : analysis.tensors) {
        for (std::size_t index = 0; index < analysis.schemes.size(); ++index)
            table.add(measuredCsvRow(tensor, analysis.schemes[index], tensor.results.at(index), isComparison,
                                     codes));
    }
    table.finish(measuredCsvRow({}, "", {}, isComparison, codes));
}

void writeCsvOf(const CheckResult& result, const Report& report, const TextSink& sink)
{
    CsvRow facts;
    facts.text("checkpoint", result.checkpoint);
    facts.text("verdict", checkVerdict(result));
    CsvTable table(report, facts, sink);
    for (const Finding& finding : result.findings)
        table.add(findingCsvRow(finding));
    table.finish(findingCsvRow({}));
}

void writeCsvOf(const Plan& plan, const Report& report, const TextSink& sink)
{
    CsvRow facts;
    facts.text("measure", plan.measure);
    facts.text("checkpoint", plan.checkpoint);
    CsvTable table(report, facts, sink);
    const FindingCodes codes(plan.findings);
    for (const PlannedTensor& tensor : plan.tensors)
        table.add(plannedCsvRow(tensor, codes));
    table.finish(plannedCsvRow({}, codes));
}

void writeCsvOf(const Evaluation& evaluation, const Report& report, const TextSink& sink)
{
    CsvRow facts;
    facts.number("reference_bytes", evaluation.referenceBytes);
    facts.number("reference_perplexity", evaluation.referencePerplexity);
    facts.number("tokens", evaluation.tokens());
    facts.number("context", evaluation.context);
    facts.text("text", evaluation.text);
    facts.text("checkpoint", evaluation.checkpoint);
    CsvTable table(report, facts, sink);
    for (const RankedCandidate& ranked : rankCandidates(evaluation))
        table.add(candidateCsvRow(ranked));
    const CandidateResult none;
    table.finish(candidateCsvRow({&none}));
}

} // namespace

void writeReportCsv(const Report& report, const TextSink& sink)
{
    std::visit([&](const auto& result) { writeCsvOf(result, report, sink); }, report.result);
}

} // namespace quantloupe
