#include "app/cli/quantization_summary.h"

#include "app/cli/findings_summary.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "app/cli/written_summary.h"
#include "core/base/text.h"
#include "core/results/name_folding.h"
#include "core/writing/loader_choice.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe::cli {
namespace {

constexpr std::size_t keptReasonsShown = 8;
constexpr std::size_t keptNamesShown = 3;

/// The tensors that were written under one scheme.
struct WrittenScheme {
    std::uint64_t tensors = 0;
    std::uint64_t bytesBefore = 0;
    SchemeResult result;
    std::optional<double> worstDb;
    std::string_view worstTensor;

    void add(const TensorAnalysis& tensor)
    {
        ++tensors;
        bytesBefore += tensor.storedBytes;
        result.merge(tensor.results.front());
        const std::optional<double> db = tensor.results.front().errors.sqnrDb();
        if (db && (!worstDb || *db < *worstDb)) {
            worstDb = db;
            worstTensor = tensor.name;
        }
    }
};

void printWrittenSchemes(Console& out, const Analysis& analysis, bool measured)
{
    std::map<std::string, WrittenScheme> schemes;
    WrittenScheme all;
    for (const TensorAnalysis& tensor : analysis.tensors) {
        if (tensor.counterpart)
            schemes[tensor.counterpart->layout].add(tensor);
        all.add(tensor);
    }
    const bool weighted = all.result.errors.weightedNoise.has_value();
    std::vector<Line> rows;
    const auto addRow = [&](Span name, const WrittenScheme& total) {
        const ErrorStats& errors = total.result.errors;
        Line& row = rows.emplace_back(Line{std::move(name), countText(total.tensors),
                                           decimalText(total.result.bitsPerWeight(), 2),
                                           bytesText(total.bytesBefore), bytesText(total.result.bytes())});
        if (measured)
            row.insert(row.end(), {{sqnrText(errors), Style::Bold}, decimalText(total.worstDb, 1)});
        if (weighted)
            row.emplace_back(weightedErrorText(errors));
    };
    for (const auto& [scheme, total] : schemes)
        addRow({scheme, Style::Accent}, total);
    if (schemes.size() > 1)
        addRow({"all", Style::Bold}, all);

    std::vector<Column> columns{{"Scheme"}};
    for (const char* title : {"Tensors", "Bits/weight", "Before", "After", "SQNR", "Worst", "Weighted"})
        columns.push_back({title, Align::Right});
    columns.resize(rows.front().size());
    out.line();
    printTable(out, columns, rows);
    if (all.worstDb && all.tensors > 1)
        out.paragraph({}, fmt::format("The lowest SQNR is that of {}.", all.worstTensor), Style::Dim);
}

void printKeptTensors(Console& out, std::span<const SkippedTensor> kept, bool unfolded)
{
    std::map<std::string_view, std::vector<NameToFold>> byReason;
    for (const SkippedTensor& tensor : kept)
        byReason[tensor.reason].push_back({tensor.name});
    out.line();
    out.line({{fmt::format("Not quantized: {}", countText(kept.size(), "tensor")), Style::Bold}});
    std::size_t reasons = 0;
    for (const auto& [reason, names] : byReason) {
        if (!unfolded && reasons++ == keptReasonsShown) {
            out.line({{"  and more, which --all lists", Style::Dim}});
            break;
        }
        out.paragraph({"  "}, fmt::format("{} ({})", reason, countText(names.size())));
        const std::vector<FoldedName> folded = foldNames(names);
        std::size_t left = names.size();
        for (const FoldedName& name :
             std::span(folded).first(unfolded ? folded.size() : std::min(folded.size(), keptNamesShown))) {
            out.line({{"    " + name.text, Style::Dim}});
            left -= name.count;
        }
        if (left > 0)
            out.line({{fmt::format("    and {} more", countText(left)), Style::Dim}});
    }
}

} // namespace

void printQuantizationSummary(Console& out, const Checkpoint& input, const OutputLayout& layout,
                              const WriteOptions& options, const QuantizeResult& result, double seconds,
                              bool unfolded)
{
    const Analysis& analysis = result.analysis;
    printWrittenHeadline(out, options, result.written, seconds);
    if (!result.written.isComplete) {
        printWrittenFiles(out, result.written);
        if (options.dryRun) // Otherwise the last part prints them.
            printFindings(out, analysis.findings, unfolded);
        return;
    }
    const std::uint64_t before = bytesWithSideFiles(input);
    const double share = static_cast<double>(result.written.bytes) / static_cast<double>(before);
    out.line({fmt::format("{:.0f}% of the {} of ", 100 * share, bytesText(before)),
              {analysis.checkpoint, Style::Bold},
              fmt::format(", in the {} layout", layout.name),
              {options.dryRun ? "" : " · " + analysis.backend, Style::Dim}});
    if (!analysis.tensors.empty())
        printWrittenSchemes(out, analysis, !options.dryRun);
    if (!analysis.skipped.empty())
        printKeptTensors(out, analysis.skipped, unfolded);
    if (options.dryRun || unfolded) {
        out.line();
        printWrittenFiles(out, result.written);
    }
    printFindings(out, analysis.findings, unfolded);
    out.line();
    out.line({{"How to load it", Style::Bold}});
    if (!layout.isSingleFile && !input.model.isForTransformers()) {
        out.paragraph({"  "},
                      "The input has no config.json with a model_type, so no runtime is known to load the "
                      "output. First add the model's own settings to its config.json.",
                      Style::Warning);
        return;
    }
    for (const std::string& sentence : howToLoad(result.loaders, layout, options.output))
        out.paragraph({"  "}, sentence);
}

} // namespace quantloupe::cli
