#include "core/results/evaluation_verdict.h"

#include "core/base/text.h"
#include "core/results/list_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace quantloupe {
namespace {

constexpr std::size_t mostNamedCandidates = 3;
constexpr std::size_t mostNamedLayers = 3;

/// `names` is not empty.
std::string fewCandidatesText(std::vector<std::string> names)
{
    const std::int64_t total = std::ssize(names);
    if (names.size() > mostNamedCandidates + 1)
        names.resize(mostNamedCandidates);
    return firstFewText(std::move(names), total);
}

/// Those that a user could choose, the smallest first: they have figures, and are not the noise floor.
std::vector<RankedCandidate> contendersOf(const Evaluation& evaluation)
{
    std::vector<RankedCandidate> ranking = rankCandidates(evaluation);
    std::erase_if(ranking, [](const RankedCandidate& ranked) {
        return !ranked.candidate->kl || ranked.candidate->kind == CandidateKind::NoiseFloor;
    });
    return ranking;
}

Divergence divergenceOf(const CandidateResult& candidate)
{
    return candidate.kl.value_or(Divergence{});
}

/// `contenders` is not empty.
const CandidateResult& closestOf(const std::vector<RankedCandidate>& contenders)
{
    const auto meanOf = [](const RankedCandidate& ranked) { return divergenceOf(*ranked.candidate).mean; };
    return *std::ranges::min_element(contenders, {}, meanOf)->candidate;
}

std::string klAndSizeText(const CandidateResult& candidate)
{
    return fmt::format("a KL of {} at {}", meanKlText(divergenceOf(candidate)), bytesText(candidate.bytes));
}

void addExtremes(std::vector<std::string>& sentences, const std::vector<RankedCandidate>& contenders)
{
    const CandidateResult& closest = closestOf(contenders);
    const CandidateResult& smallest = *contenders.front().candidate;
    if (contenders.size() == 1) {
        sentences.push_back(fmt::format("{} has {}.", closest.name, klAndSizeText(closest)));
    } else if (&closest == &smallest) {
        sentences.push_back(
            fmt::format("{} is closest to the original, with {}, and no candidate is smaller.", closest.name,
                        klAndSizeText(closest)));
    } else {
        sentences.push_back(
            fmt::format("{} is closest to the original, with {}.", closest.name, klAndSizeText(closest)));
        sentences.push_back(fmt::format("{} is smallest, with {}.", smallest.name, klAndSizeText(smallest)));
    }
}

void addBeaten(std::vector<std::string>& sentences, const std::vector<RankedCandidate>& contenders)
{
    for (const RankedCandidate& winner : contenders) {
        std::vector<std::string> beaten;
        bool isSmaller = true;
        for (const RankedCandidate& ranked : contenders) {
            if (ranked.beatenBy == winner.candidate) {
                beaten.push_back(ranked.candidate->name);
                isSmaller = isSmaller && winner.candidate->bytes < ranked.candidate->bytes;
            }
        }
        if (!beaten.empty()) {
            sentences.push_back(fmt::format("{} beats {}: it is {} and has a lower KL.",
                                            winner.candidate->name, fewCandidatesText(beaten),
                                            isSmaller ? "smaller" : "no larger"));
        }
    }
}

/// The names of those among `others` that the candidate is tied with.
std::vector<std::string> tiedNames(const CandidateResult& candidate, std::span<const RankedCandidate> others)
{
    std::vector<std::string> names;
    for (const RankedCandidate& other : others) {
        if (std::ranges::find(candidate.tiedWith, other.candidate->name) != candidate.tiedWith.end())
            names.push_back(other.candidate->name);
    }
    return names;
}

std::string noiseFloorSentence(const CandidateResult& floor, const std::vector<RankedCandidate>& contenders)
{
    std::vector<std::string> names;
    for (const RankedCandidate& ranked : contenders) {
        if (ranked.isAtNoiseFloor)
            names.push_back(ranked.candidate->name);
    }
    std::string sentence = fmt::format("Rounding the original's hidden state to BF16 alone gives a KL of {}.",
                                       klText(divergenceOf(floor).mean));
    if (names.empty())
        return sentence;
    return fmt::format("{} {} {} no more than that.", sentence, fewCandidatesText(names),
                       names.size() == 1 ? "loses" : "lose");
}

std::string disagreementText(double agreement)
{
    if (agreement >= 1)
        return "agrees with the original on the likeliest next token at every position";
    std::string text =
        fmt::format("disagrees with the original on the likeliest next token at {} of positions",
                    percentText(1 - agreement));
    if (!(agreement >= 0.75))
        return text;
    return fmt::format("{}, about 1 in {}", text,
                       countText(static_cast<std::uint64_t>(std::llround(1 / (1 - agreement)))));
}

} // namespace

std::string standingText(const Evaluation& evaluation, const RankedCandidate& ranked)
{
    const CandidateResult& candidate = *ranked.candidate;
    if (!candidate.kl)
        return std::isnan(evaluation.referencePerplexity) ? "not measured" : "gives NaN or infinity";
    if (candidate.kind == CandidateKind::NoiseFloor)
        return "noise floor";
    if (ranked.beatenBy != nullptr)
        return "beaten by " + ranked.beatenBy->name;
    if (ranked.isAtNoiseFloor)
        return "at the noise floor";
    const std::vector<RankedCandidate> contenders = contendersOf(evaluation);
    if (const std::vector<std::string> tied = tiedNames(candidate, contenders); !tied.empty())
        return "tied with " + fewCandidatesText(tied);
    return contenders.size() > 1 ? "best for its size" : "";
}

std::vector<std::string> rankingSentences(const Evaluation& evaluation)
{
    if (std::isnan(evaluation.referencePerplexity))
        return {"The original gives NaN or infinity, so no candidate can be compared with it."};
    std::vector<std::string> sentences;
    if (const std::vector<RankedCandidate> contenders = contendersOf(evaluation); !contenders.empty()) {
        addExtremes(sentences, contenders);
        addBeaten(sentences, contenders);
    }
    std::vector<std::string> failed;
    for (const CandidateResult& candidate : evaluation.results) {
        if (!candidate.kl)
            failed.push_back(candidate.name);
    }
    if (!failed.empty()) {
        sentences.push_back(fmt::format("{} {} NaN or infinity, and cannot be ranked.",
                                        fewCandidatesText(failed), failed.size() == 1 ? "gives" : "give"));
    }
    if (sentences.empty())
        sentences.emplace_back("There is no candidate to rank.");
    return sentences;
}

std::vector<std::string> noiseSentences(const Evaluation& evaluation)
{
    const std::vector<RankedCandidate> contenders = contendersOf(evaluation);
    std::vector<std::string> sentences;
    std::set<std::string> named;
    for (const RankedCandidate& ranked : contenders) {
        const std::vector<std::string> tied = tiedNames(*ranked.candidate, contenders);
        if (tied.empty() || named.contains(ranked.candidate->name))
            continue;
        named.insert(tied.begin(), tied.end());
        sentences.push_back(fmt::format("The difference in KL between {} and {}{} is noise on this text.",
                                        ranked.candidate->name, tied.size() > 1 ? "each of " : "",
                                        fewCandidatesText(tied)));
    }
    if (sentences.empty() && contenders.size() > 1)
        sentences.emplace_back("Every difference in KL is larger than the noise of this text.");
    if (const CandidateResult* floor = noiseFloorOf(evaluation); floor != nullptr)
        sentences.push_back(noiseFloorSentence(*floor, contenders));
    return sentences;
}

std::string meaningSentence(const Evaluation& evaluation, const CandidateResult& candidate)
{
    if (!candidate.kl)
        return "";
    const std::string before = perplexityText(evaluation.referencePerplexity);
    const std::string after = perplexityText(candidate.perplexity);
    return fmt::format("{} {}. Perplexity {}.", candidate.name, disagreementText(candidate.top1Agreement),
                       before == after ? "stays at " + before
                                       : fmt::format("goes from {} to {} ({})", before, after,
                                                     perplexityChangeText(evaluation, candidate)));
}

std::string layersSentence(const CandidateResult& candidate)
{
    std::vector<std::string> layers;
    for (const LayerGrowth& growth : worstLayers(candidate, mostNamedLayers)) {
        layers.push_back(fmt::format("layer {} ({}{})", growth.layer, percentText(growth.share),
                                     layers.empty() ? " of all growth" : ""));
    }
    if (layers.empty())
        return "";
    return fmt::format("The error of {} grows most in {}.", candidate.name,
                       firstFewText(layers, std::ssize(layers)));
}

std::string tokenSentence(const CandidateResult& candidate)
{
    if (candidate.hurtTokens.empty() || !(candidate.hurtTokens.front().kl > 0))
        return "";
    const HurtToken& token = candidate.hurtTokens.front();
    const std::string choices =
        token.originalChoice == token.candidateChoice
            ? "Both expect " + quotedTokens(token.originalChoice)
            : fmt::format("The original expects {}, and the candidate {}", quotedTokens(token.originalChoice),
                          quotedTokens(token.candidateChoice));
    return fmt::format("{} differs most after {}, with a KL of {}. {}.", candidate.name,
                       quotedTokens(token.context), klText(token.kl), choices);
}

std::string outliersSentence(const Evaluation& evaluation)
{
    for (const ActivationRange* range : rankActivations(evaluation)) {
        const std::optional<double> ratio = outlierRatio(*range);
        if (ratio && !range->outliers.empty()) {
            return fmt::format(
                "The farthest outlier is channel {} in the input of {}. It reaches {:.0f} times "
                "the magnitude of a usual channel.",
                range->outliers.front().channel, range->tensor, *ratio);
        }
    }
    return "";
}

std::string clippingSentence(const CandidateResult& candidate)
{
    if (candidate.clippings.empty())
        return "";
    const StaticClipping& worst = candidate.clippings.front();
    return fmt::format(
        "In {}, {} on this text. The scale of {} holds up to {:.4g}, and its input reaches {:.4g}.",
        candidate.name,
        countText(candidate.clippings.size(), "static scale") +
            (candidate.clippings.size() == 1 ? " clips" : " clip"),
        worst.tensor, worst.limit, worst.largest);
}

std::vector<std::string> evaluationVerdict(const Evaluation& evaluation)
{
    std::vector<std::string> sentences = rankingSentences(evaluation);
    if (const std::vector<RankedCandidate> contenders = contendersOf(evaluation); !contenders.empty())
        sentences.insert(sentences.begin() + 1, meaningSentence(evaluation, closestOf(contenders)));
    std::ranges::move(noiseSentences(evaluation), std::back_inserter(sentences));
    return sentences;
}

} // namespace quantloupe
