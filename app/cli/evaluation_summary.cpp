#include "app/cli/evaluation_summary.h"

#include "app/cli/findings_summary.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/results/evaluation_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace quantloupe::cli {
namespace {

constexpr std::size_t detailedCandidates = 4;
constexpr std::size_t worstLayersShown = 3;
constexpr std::size_t hurtTokensShown = 3;
constexpr std::size_t outliersShown = 3;
constexpr std::size_t widestLayerChart = 32;
constexpr int widestRoundingCell = 20;
constexpr int widestContext = 32;
constexpr int widestToken = 14;
constexpr std::string_view notRounded = "none";

using Candidates = std::span<const CandidateResult* const>;

bool roundsActivations(const CandidateResult& candidate)
{
    return !candidate.activations.empty() && candidate.activations != notRounded;
}

bool fitsRoundingCell(const CandidateResult& candidate)
{
    return Span(candidate.activations).width() <= widestRoundingCell;
}

Line rankingRow(const RankedCandidate& ranked)
{
    const CandidateResult& candidate = *ranked.candidate;
    const bool isFloor = candidate.kind == CandidateKind::NoiseFloor;
    const bool isChoice = !isFloor && ranked.beatenBy == nullptr;
    Line row{{candidate.name, isChoice ? Style::Accent : Style::Plain},
             isFloor ? "" : bytesText(candidate.bytes),
             isFloor ? "" : decimalText(candidate.bitsPerWeight, 2)};
    if (!candidate.kl) {
        row.insert(row.end(), {{"not finite", Style::Bad}, noNumber, noNumber, noNumber});
        return row;
    }
    row.insert(row.end(), {{meanKlText(*candidate.kl), isChoice ? Style::Bold : Style::Plain},
                           klText(candidate.kl->p99),
                           percentText(candidate.top1Agreement),
                           perplexityText(candidate.perplexity)});
    return row;
}

void printRanking(Console& out, const Evaluation& evaluation, std::span<const RankedCandidate> ranking)
{
    const bool hasActivations = std::ranges::any_of(evaluation.results, roundsActivations);
    std::vector<Line> rows;
    for (const RankedCandidate& ranked : ranking) {
        rows.push_back(rankingRow(ranked));
        rows.back().emplace_back(fitsRoundingCell(*ranked.candidate) ? ranked.candidate->activations
                                                                     : "see below");
    }
    rows.push_back({{"the original", Style::Dim},
                    {bytesText(evaluation.referenceBytes), Style::Dim},
                    {decimalText(evaluation.referenceBitsPerWeight, 2), Style::Dim},
                    "",
                    "",
                    "",
                    {perplexityText(evaluation.referencePerplexity), Style::Dim},
                    ""});
    std::vector<Column> columns{{"Candidate"}, {"Size", Align::Right},  {"Bits", Align::Right},      {"KL"},
                                {"p99"},       {"Top-1", Align::Right}, {"Perplexity", Align::Right}};
    if (hasActivations)
        columns.push_back({"Activations"});
    printTable(out, columns, rows);
    out.paragraph(
        {},
        fmt::format(
            "KL is in nats a token; 0 is no change. Top-1 is how often both pick the same next token.{}",
            hasActivations ? "" : " No candidate rounds activations."),
        Style::Dim);
}

/// What the ranking has no room for.
void printRoundingNotes(Console& out, const Evaluation& evaluation)
{
    std::map<std::string, std::vector<std::string>> namesByCache;
    for (const CandidateResult& candidate : evaluation.results) {
        if (!fitsRoundingCell(candidate))
            out.paragraph({}, fmt::format("Activations of {}: {}.", candidate.name, candidate.activations));
        if (!candidate.kvCache.empty() && candidate.kvCache != notRounded)
            namesByCache[candidate.kvCache].push_back(candidate.name);
    }
    for (const auto& [cache, names] : namesByCache) {
        const bool isAll = names.size() > 1 && names.size() == evaluation.results.size();
        out.paragraph(
            {}, fmt::format("The KV cache is rounded to {} in {}.", cache, isAll ? "all" : joined(names)));
    }
}

/// A bar for each layer, as high as the error that it adds. In a deep model a bar is the worst of a few.
std::string layerChart(const CandidateResult& candidate)
{
    constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const std::size_t layers = candidate.layers.size();
    const std::size_t layersToBar = (layers + widestLayerChart - 1) / widestLayerChart;
    std::vector<double> heights((layers + layersToBar - 1) / layersToBar);
    const std::vector<LayerGrowth> growths = worstLayers(candidate, layers);
    for (const LayerGrowth& growth : growths) {
        const auto layer = std::ranges::find(candidate.layers, growth.layer, &LayerError::layer);
        double& height = heights[static_cast<std::size_t>(layer - candidate.layers.begin()) / layersToBar];
        height = std::max(height, growth.share / growths.front().share);
    }
    std::string chart;
    for (const double height : heights)
        chart += bars.at(static_cast<std::size_t>(std::lround(height * (bars.size() - 1))));
    return chart;
}

void printWorstLayers(Console& out, Candidates candidates)
{
    std::vector<Line> rows;
    for (const CandidateResult* candidate : candidates) {
        std::vector<std::string> worst;
        for (const LayerGrowth& growth : worstLayers(*candidate, worstLayersShown))
            worst.push_back(fmt::format("{} ({})", growth.layer, percentText(growth.share)));
        if (!worst.empty())
            rows.push_back({candidate->name, {layerChart(*candidate), Style::Accent}, joined(worst)});
    }
    if (rows.empty())
        return;
    out.line();
    printTable(out, {{"Worst layers"}, {"Error added, first to last"}, {"Layers that add most"}}, rows);
}

/// Quoted, and with its start cut off until it fits.
std::string fittedTokens(std::string_view text, int width)
{
    std::string quoted = quotedTokens(text);
    while (!text.empty() && Span(quoted).width() > width) {
        text.remove_prefix(firstCharacter(text).bytes.size());
        quoted = "…" + quotedTokens(text);
    }
    return quoted;
}

void printHurtTokens(Console& out, Candidates candidates, bool unfolded)
{
    std::vector<Line> rows;
    for (const CandidateResult* candidate : candidates) {
        const std::span tokens = candidate->hurtTokens;
        const std::size_t most =
            unfolded ? tokens.size() : std::max<std::size_t>(1, hurtTokensShown / candidates.size());
        for (const HurtToken& token : tokens.first(std::min(tokens.size(), most))) {
            if (token.kl > 0) {
                const bool differs = token.candidateChoice != token.originalChoice;
                rows.push_back({candidate->name,
                                klText(token.kl),
                                fittedTokens(token.context, widestContext),
                                fittedTokens(token.originalChoice, widestToken),
                                {fittedTokens(token.candidateChoice, widestToken),
                                 differs ? Style::Warning : Style::Plain}});
            }
        }
    }
    if (rows.empty())
        return;
    out.line();
    printTable(out, {{"Worst tokens"}, {"KL"}, {"After"}, {"Original picks"}, {"Candidate picks"}}, rows);
}

/// As q, k and v do.
bool readsSameInput(const ActivationRange& left, const ActivationRange& right)
{
    return left.layer == right.layer && left.largest == right.largest && left.rms == right.rms;
}

void printOutliers(Console& out, const Evaluation& evaluation, bool unfolded)
{
    std::vector<Line> rows;
    const ActivationRange* previous = nullptr;
    for (const ActivationRange* range : rankActivations(evaluation)) {
        const std::optional<double> ratio = outlierRatio(*range);
        if (!ratio || range->outliers.empty())
            continue;
        if (!unfolded &&
            (rows.size() == outliersShown || (previous != nullptr && readsSameInput(*previous, *range))))
            continue;
        previous = range;
        rows.push_back({range->tensor,
                        std::to_string(range->outliers.front().channel),
                        decimalText(range->largest, range->largest < 100 ? 2 : 0),
                        {fmt::format("×{:.0f}", *ratio), Style::Bold}});
    }
    if (rows.empty())
        return;
    out.line();
    printTable(out,
               {{"Activation outliers, in the input of"},
                {"Channel", Align::Right},
                {"Largest", Align::Right},
                {"Over the usual channel", Align::Right}},
               rows);
}

void printDetails(Console& out, const Evaluation& evaluation, std::span<const RankedCandidate> ranking,
                  bool unfolded)
{
    std::vector<const CandidateResult*> candidates;
    for (const RankedCandidate& ranked : ranking) {
        if (ranked.candidate->kind != CandidateKind::NoiseFloor)
            candidates.push_back(ranked.candidate);
    }
    const std::size_t shown = unfolded ? candidates.size() : std::min(candidates.size(), detailedCandidates);
    const Candidates detailed = std::span(candidates).first(shown);
    printWorstLayers(out, detailed);
    printHurtTokens(out, detailed, unfolded);
    if (shown < candidates.size()) {
        out.line({{fmt::format("--all gives the layers and tokens of {}.",
                               countText(candidates.size() - shown, "more candidate")),
                   Style::Dim}});
    }
    printOutliers(out, evaluation, unfolded);
}

} // namespace

void printEvaluationSummary(Console& out, const Evaluation& evaluation, std::optional<double> seconds,
                            bool unfolded)
{
    out.line({{evaluation.checkpoint, Style::Bold},
              {fmt::format(" · {} · {}", evaluation.backend, seconds ? durationText(*seconds) : "saved"),
               Style::Dim}});
    out.paragraph({}, evaluatedTextText(evaluation));
    out.line();
    const std::vector<RankedCandidate> ranking = rankCandidates(evaluation);
    printRanking(out, evaluation, ranking);
    printRoundingNotes(out, evaluation);
    out.line();
    out.paragraph({}, joined(evaluationVerdict(evaluation), " "));
    printDetails(out, evaluation, ranking, unfolded);
    printFindings(out, evaluation.findings, unfolded);
}

} // namespace quantloupe::cli
