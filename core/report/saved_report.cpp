#include "core/report/saved_report.h"

#include "core/base/output.h"
#include "core/containers/hdf5_file.h"
#include "core/report/make_report.h"
#include "core/report/saved_evaluation.h"
#include "core/report/saved_maps.h"

namespace quantloupe {
namespace {

/// A new column leaves it as it is. It rises only where an older program would misread the file.
constexpr int savedFormatVersion = 1;
/// Releases that know only format 1 would call an evaluation damaged. This tells them that it is newer.
constexpr int evaluationFormatVersion = 2;
constexpr double undefinedNumber = std::numeric_limits<double>::quiet_NaN();

/// The group "run", whose datasets have one element.
template <typename Row>
SavedTable<Row> runTable(SavedFile file, Row& row)
{
    return {file, "run", {&row}, {1}};
}

template <typename Row>
void transferCodes(const SavedTable<Row>& table, std::string_view name, FindingCode Row::* member)
{
    table.column(
        name, [&](const Row& row) { return std::string(spellingOf(row.*member)); },
        [&](Row& row, const std::string& spelling) { row.*member = savedFindingCode(spelling); });
}

void transferFindings(SavedFile file, std::vector<Finding>& findings)
{
    const SavedTable table(file, "findings", findings, "code");
    transferCodes(table, "code", &Finding::code);
    table.word("severity", &Finding::severity, std::array<std::string_view, 3>{"note", "warning", "error"});
    table.optional("tensor", &Finding::tensor, std::string());
    table.column("message", &Finding::message);
    table.column("expected", &Finding::expected);
    table.column("found", &Finding::found);
    table.presence("place", &Finding::place);
    for (const auto& [name, side] : {std::pair{"matrix", &Rect::matrix},
                                     {"row", &Rect::row},
                                     {"col", &Rect::col},
                                     {"rows", &Rect::rows},
                                     {"cols", &Rect::cols}})
        table.within(name, &Finding::place, side, std::int64_t{-1});
}

constexpr int savedBins = OctaveCounts::octaves + 1;

void writeHistograms(const SavedTable<ErrorStats>& table)
{
    std::vector<std::uint64_t> counts;
    std::vector<double> edges;
    counts.reserve(table.rows().size() * savedBins);
    edges.reserve(table.rows().size() * (savedBins + 1));
    for (const ErrorStats* errors : table.rows()) {
        // Without any error there is one bin, which empty ones fill up.
        Histogram histogram = errors->histogram();
        histogram.counts.resize(savedBins);
        while (histogram.edges.size() <= savedBins)
            histogram.edges.push_back(2 * histogram.edges.back());
        counts.insert(counts.end(), histogram.counts.begin(), histogram.counts.end());
        edges.insert(edges.end(), histogram.edges.begin(), histogram.edges.end());
    }
    Shape shape = table.shape();
    shape.push_back(savedBins);
    table.file().writer->write(table.pathOf("histogram_counts"), shape, counts);
    ++shape.back();
    table.file().writer->write(table.pathOf("histogram_edges"), shape, edges);
}

void readHistograms(const SavedTable<ErrorStats>& table)
{
    Shape shape = table.shape();
    shape.push_back(savedBins);
    std::vector<std::uint64_t> counts;
    table.file().reader->read(table.pathOf("histogram_counts"), shape, counts);
    auto end = counts.begin();
    bool isSound = true;
    for (ErrorStats* errors : table.rows()) {
        end += savedBins;
        std::reverse_copy(end - OctaveCounts::octaves, end, errors->octaves.counts.begin());
        isSound = isSound && errors->octaves.top >= OctaveCounts::empty &&
                  errors->octaves.top <= std::numeric_limits<double>::max_exponent;
    }
    table.file().require(isSound, table.pathOf("top_octave"));
}

void transferResults(SavedFile file, const std::string& group, const std::vector<SchemeResult*>& results,
                     const Shape& shape)
{
    const SavedTable sizes(file, group, results, shape);
    sizes.column("elements", &SchemeResult::elements);
    sizes.column("stored_bits", &SchemeResult::storedBits);
    sizes.derived("bytes", &SchemeResult::bytes);
    sizes.derived("bits_per_weight", &SchemeResult::bitsPerWeight);

    std::vector<ErrorStats*> errors;
    errors.reserve(results.size());
    for (SchemeResult* result : results)
        errors.push_back(&result->errors);
    const SavedTable table(file, group, std::move(errors), shape);
    table.column("count", &ErrorStats::count);
    table.column("flushed", &ErrorStats::flushed);
    table.column("nonfinite_decoded", &ErrorStats::nonfiniteDecoded);
    table.column("signal", &ErrorStats::signal);
    table.column("noise", &ErrorStats::noise);
    table.column("product", &ErrorStats::product);
    table.column("decoded_energy", &ErrorStats::decodedEnergy);
    table.column("max_abs_error", &ErrorStats::maxAbsError);
    table.optional("weighted_noise", &ErrorStats::weightedNoise, undefinedNumber);
    table.column("top_octave", [](ErrorStats& row) -> int& { return row.octaves.top; });
    table.derived("mse", &ErrorStats::mse);
    table.derived("sqnr_db", &ErrorStats::sqnrDb);
    table.derived("cosine", &ErrorStats::cosine);
    if (file.writer != nullptr)
        writeHistograms(table);
    else
        readHistograms(table);
}

void transferCounterparts(const SavedTable<TensorAnalysis>& tensors)
{
    tensors.presence("counterpart", &TensorAnalysis::counterpart);
    Counterpart none;
    std::vector<Counterpart*> rows;
    for (TensorAnalysis* tensor : tensors.rows())
        rows.push_back(tensor->counterpart ? &*tensor->counterpart : &none);
    const SavedTable table(tensors.file(), "tensors", std::move(rows), tensors.shape());
    table.lists("other_name_count", "lists/other_names", &Counterpart::names);
    table.column("other_layout", &Counterpart::layout);
    transferCodes(table, "cause", &Counterpart::cause);
    table.optional("expected_sqnr_db", &Counterpart::expectedSqnrDb, undefinedNumber);
}

void transferTensors(SavedFile file, std::vector<TensorAnalysis>& tensors)
{
    const SavedTable table(file, "tensors", tensors, "name");
    table.column("name", &TensorAnalysis::name);
    table.lists("rank", "lists/dimensions", &TensorAnalysis::shape);
    table.derived("shape", [](const TensorAnalysis& tensor) { return shapeText(tensor.shape); });
    table.column("dtype", &TensorAnalysis::dtype);
    table.column("layout", &TensorAnalysis::layout);
    table.column("stored_bytes", &TensorAnalysis::storedBytes);
    if (table.offers("quantized"))
        table.flag("quantized", &TensorAnalysis::isQuantized);
    if (table.offers("weighs_outputs"))
        table.flag("weighs_outputs", &TensorAnalysis::weighsOutputs);

    std::vector<ValueStats*> rows;
    bool hasCounterparts = file.reader != nullptr && file.reader->has("tensors/has_counterpart");
    for (TensorAnalysis& tensor : tensors) {
        file.require(checkedElementCount(tensor.shape).has_value(), "lists/dimensions");
        hasCounterparts = hasCounterparts || tensor.counterpart;
        rows.push_back(&tensor.values);
    }
    const SavedTable values(file, "tensors", std::move(rows), table.shape());
    values.column("finite", &ValueStats::finite);
    values.column("nonfinite", &ValueStats::nonfinite);
    values.column("min", &ValueStats::min);
    values.column("max", &ValueStats::max);
    values.column("sum_squares", &ValueStats::sumSquares);
    values.derived("rms", &ValueStats::rms);
    if (hasCounterparts)
        transferCounterparts(table);
}

void transferResult(SavedFile file, Analysis& analysis)
{
    const SavedTable run = runTable(file, analysis);
    run.column("other", &Analysis::other);
    run.column("backend", &Analysis::backend);
    transferColumn(file, "schemes", analysis.schemes);
    file.require(!analysis.schemes.empty(), "schemes");
    transferTensors(file, analysis.tensors);

    if (file.reader != nullptr)
        file.reader->requireElements("results/signal", analysis.tensors.size() * analysis.schemes.size());
    std::vector<SchemeResult*> results;
    for (TensorAnalysis& tensor : analysis.tensors) {
        tensor.results.resize(analysis.schemes.size());
        for (SchemeResult& result : tensor.results)
            results.push_back(&result);
    }
    const SavedTable perScheme(file, "results", results,
                               {std::ssize(analysis.tensors), std::ssize(analysis.schemes)});
    transferResults(file, "results", results, perScheme.shape());
    if (perScheme.offers("kept"))
        perScheme.column("kept", &SchemeResult::whyKept);
    if (file.writer != nullptr ? !analysis.written.empty() : file.reader->has("written/bytes")) {
        const SavedTable written(file, "written", analysis.written, "bytes");
        written.column("bytes", &WrittenSize::bytes);
        written.flag("is_estimate", &WrittenSize::isEstimate);
        run.column("checkpoint_bytes", &Analysis::checkpointBytes);
    }
    if (file.writer != nullptr) {
        std::vector<SchemeResult> totals = analysis.totals();
        const SavedTable table(file, "totals", totals, "");
        transferResults(file, "totals", table.rows(), table.shape());
    }

    const SavedTable skipped(file, "skipped", analysis.skipped, "name");
    skipped.column("name", &SkippedTensor::name);
    skipped.column("reason", &SkippedTensor::reason);
}

void transferResult(SavedFile file, CheckResult& check)
{
    const SavedTable run = runTable(file, check);
    run.flag("headers_only", &CheckResult::headersOnly);
    run.column("tensors", &CheckResult::tensors);
    run.column("bytes_scanned", &CheckResult::bytesScanned);
    run.presence("tensor_parallel_sizes", &CheckResult::tensorParallelSizes);
    if (check.tensorParallelSizes)
        transferColumn(file, "tensor_parallel_sizes", *check.tensorParallelSizes);
    transferColumn(file, "not_checked", check.notChecked);
}

void transferResult(SavedFile file, Plan& plan)
{
    const SavedTable run = runTable(file, plan);
    run.column("backend", &Plan::backend);
    run.column("layout", &Plan::layout);
    run.column("target", &Plan::target);
    run.column("measure", &Plan::measure);
    if (file.reader != nullptr ? file.reader->has("run/importance_sha256") : !plan.importanceSha256.empty()) {
        run.column("importance_file", &Plan::importanceFile);
        run.column("importance_sha256", &Plan::importanceSha256);
    }
    run.column("bytes", &Plan::bytes);
    run.column("bits_per_weight", &Plan::bitsPerWeight);
    run.column("error", &Plan::error);

    const SavedTable table(file, "tensors", plan.tensors, "name");
    table.column("name", &PlannedTensor::name);
    table.column("scheme", &PlannedTensor::scheme);
    table.column("elements", &PlannedTensor::elements);
    table.column("bytes", &PlannedTensor::bytes);
    table.column("error", &PlannedTensor::error);
}

void transferResult(SavedFile file, Evaluation& evaluation)
{
    transferEvaluation(file, evaluation);
}

std::string savedKindOf(const Report& report)
{
    if (const auto* analysis = std::get_if<Analysis>(&report.result))
        return analysis->other.empty() ? "analysis" : "comparison";
    if (std::holds_alternative<Evaluation>(report.result))
        return "evaluation";
    return std::holds_alternative<Plan>(report.result) ? "plan" : "check";
}

void transferReport(SavedFile file, Report& report)
{
    const SavedTable run = runTable(file, report);
    run.column("kind", savedKindOf, [&](Report& row, const std::string& kind) {
        if (kind == "check")
            row.result = CheckResult();
        else if (kind == "plan")
            row.result = Plan();
        else if (kind == "evaluation")
            row.result = Evaluation();
        else
            file.require(kind == "analysis" || kind == "comparison", "run/kind");
    });
    run.column("version", &Report::version);
    run.column("command", &Report::command);
    run.column("device", &Report::device);
    run.derived("note", [](const Report& row) { return std::string(reportCaveat(row)); });
    if (file.reader != nullptr ? file.reader->has("run/remark") : !report.remark.empty())
        run.column("remark", &Report::remark);
    run.column("job", &Report::job);
    run.column("part", [](Report& row) -> int& { return row.part.index; });
    run.column("parts", [](Report& row) -> int& { return row.part.count; });
    file.require(report.part.index >= 0 && report.part.index < report.part.count, "run/part");
    std::visit(
        [&]<typename Result>(Result& result) {
            runTable(file, result).column("checkpoint", &Result::checkpoint);
            transferResult(file, result);
            transferFindings(file, result.findings);
        },
        report.result);
    transferMaps(file, report.maps);
    transferHarmMaps(file, report.harmMaps);
}

std::vector<std::byte> savedImageOf(Report report)
{
    ColumnWriter writer(std::holds_alternative<Evaluation>(report.result) ? evaluationFormatVersion
                                                                          : savedFormatVersion);
    transferReport({.writer = &writer}, report);
    return writer.finish();
}

} // namespace

void writeSavedReport(const Report& report, const fs::path& path)
{
    const std::vector<std::byte> image = savedImageOf(report);
    OutputFile file(path, path.filename().string());
    file.write(0, image);
    file.finish();
}

bool isSavedReport(const fs::path& path)
{
    try {
        return looksLikeSavedReport(*openFile(path));
    } catch (const Error&) {
        return false;
    }
}

Report readSavedReport(const fs::path& path)
{
    const ColumnReader reader(path, evaluationFormatVersion);
    Report report;
    transferReport({.reader = &reader}, report);
    return report;
}

} // namespace quantloupe
