#include "core/compare/judge.h"

#include "core/base/text.h"
#include "core/compare/causes.h"
#include "core/compare/conversion_slips.h"
#include "core/layouts/places.h"
#include "core/results/list_text.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe {
namespace {

/// A tensor is suspect from 2 dB: recipes of one scheme differ by less, and a second rounding adds 3 dB.
constexpr double suspectExcess = 1.6;
/// Three roundings, or two of which the first was a little coarser.
constexpr double mostExcessOfRounding = 4;

std::string dbText(double signal, double noise)
{
    const std::optional<double> db = decibels(signal, noise);
    if (db && std::isfinite(*db))
        return fmt::format("{:.1f} dB", std::abs(*db) < 0.05 ? 0 : *db); // Never "-0.0".
    return noise == 0 ? "no error" : "no signal";
}

/// Of the whole tensor, never of the parts that were tried.
std::string tensorFigures(const PairSurvey& survey)
{
    return fmt::format("keeps {} where its format should keep {}",
                       dbText(survey.errors.signal, survey.errors.noise),
                       dbText(survey.errors.signal, survey.review.referenceNoise));
}

std::int64_t cellsOfPair(const MeasuredPair& pair)
{
    const TensorInfo& tensor = pair.original->info();
    return tensor.storedExtent().inTiles(pair.model.cell).area() * tensor.matrices();
}

std::string rectText(const TensorInfo& tensor, const Rect& stored)
{
    const Rect rect = placeInView(tensor, stored);
    if (tensor.shape.size() < 2)
        return spanText("element", stored.col, stored.cols);
    return fmt::format("{}{}, {}", tensor.matrices() > 1 ? fmt::format("expert {}, ", rect.matrix) : "",
                       spanText("row", rect.row, rect.rows), spanText("column", rect.col, rect.cols));
}

struct Whereabouts {
    std::string text = "throughout";
    std::optional<Rect> place; ///< Nothing for the whole tensor.
    bool isInTiles = false;
};

Whereabouts locateSuspects(const MeasuredPair& pair, const PairSurvey& survey)
{
    const TensorInfo& tensor = pair.original->info();
    const std::int64_t cells = tensor.storedExtent().inTiles(pair.model.cell).area();
    const std::int64_t suspects = survey.review.suspects;
    const auto& matrices = survey.suspectMatrices;
    const bool fillsMatrices = 2 * suspects > cells * std::ssize(matrices);
    if (suspects == 0 || (fillsMatrices && std::ssize(matrices) == tensor.matrices()))
        return {};
    if (fillsMatrices)
        return {"in " + expertsText(matrices), Rect::whole(tensor.viewExtent(), matrices.front())};
    std::string names;
    std::int64_t named = 0;
    for (const Rect& cell : survey.review.firstSuspects)
        names += (named++ > 0 ? "; " : "") + rectText(tensor, cell);
    return {fmt::format("in {} of {} ({}{})", countText(suspects), countText(cellsOfPair(pair), "tile"),
                        names, suspects > named ? "; and others" : ""),
            placeInView(tensor, survey.review.firstSuspects.front()), true};
}

Judgement judgementOf(Finding finding)
{
    return {finding.code, std::move(finding)};
}

Judgement provedJudgement(const TensorInfo& tensor, const Explanation& proof, const ErrorSums& before,
                          const Whereabouts& where)
{
    const ErrorSums& after = proof.undone;
    Judgement judgement = judgementOf(
        {proof.code, proof.severity, tensor.name,
         fmt::format("{} {} {}. Undoing that takes the part tried from {} to {}, where {} is expected.",
                     tensor.name, proof.what, where.text, dbText(before.signal, before.noise),
                     dbText(after.signal, after.noise), dbText(after.signal, after.reference)),
         proof.expected, proof.found, where.place});
    judgement.isRescaled = proof.code == FindingCode::MovedWeights;
    return judgement;
}

/// Whether runs of the copy hold only 16 different values where its format and the original have far more.
bool showsCoarserCodes(const Evidence& evidence)
{
    const std::optional<Scheme>& scheme = evidence.examiner().pair.model.scheme;
    const Sample& sample = evidence.samples().front();
    if ((scheme && scheme->recipe.bits < 8) || sample.rect.cols < 32)
        return false;
    const auto kindsIn = [&](const std::vector<float>& values, std::int64_t row) {
        std::array<float, 32> run{};
        std::copy_n(&values[row * sample.rect.cols], run.size(), run.begin());
        std::ranges::sort(run);
        return std::ranges::unique(run).begin() - run.begin();
    };
    for (std::int64_t row = 0; row < sample.rect.rows; ++row) {
        if (kindsIn(sample.copy, row) > 16 || kindsIn(sample.original, row) <= 16)
            return false;
    }
    return true;
}

/// Holds the state of one suspect tensor's diagnosis.
class Inquiry {
public:
    Inquiry(const Examiner& examiner, const PairSurvey& survey, const Intent& intent, double excess)
        : m_examiner(examiner), m_survey(survey), m_intent(intent), m_tensor(examiner.pair.original->info()),
          m_where(locateSuspects(examiner.pair, survey)), m_excess(excess)
    {
    }

    Judgement conclude() const
    {
        if (std::optional<Finding> shift = findShiftedNorm(m_examiner))
            return judgementOf(std::move(*shift));
        const PanelReview& review = m_survey.review;
        const Extent matrix = m_tensor.storedExtent();
        const std::int64_t matrices = m_tensor.matrices();
        const std::array spread{Rect{}, Rect{matrices / 2, matrix.rows / 2, matrix.cols / 2},
                                Rect{matrices - 1, matrix.rows - 1, matrix.cols - 1}};
        const bool isLocal = m_where.place.has_value();
        // A mild fault of the whole tensor lifts only some of its cells over the threshold.
        if (isLocal && 10 * review.suspects > matrices * matrix.inTiles(m_examiner.pair.model.cell).area() &&
            std::ssize(m_survey.suspectMatrices) == matrices) {
            const Evidence wide(m_examiner, m_intent, spread, false);
            const auto proof = wide.samples().size() > 1 ? explainExcess(wide) : std::nullopt;
            if (proof && !isAnyOf(proof->code, {FindingCode::TileGains, FindingCode::WrongScales}))
                return provedJudgement(m_tensor, *proof, wide.asStored(), {});
        }
        const std::array anchors =
            review.suspects > 0
                ? std::array{review.worstSuspect, review.firstSuspects.front(), m_survey.lastSuspect}
                : spread;
        // Where the tensor is bad all over, its worst cells alone would be a biased sample.
        const Evidence evidence(m_examiner, m_intent, anchors, isLocal);
        if (const auto proof = explainExcess(evidence))
            return provedJudgement(m_tensor, *proof, evidence.asStored(), m_where);
        if (isLocal && evidence.samples().size() > 1) {
            const Evidence worst(m_examiner, m_intent, std::span(anchors).first(1), true);
            if (const auto proof = explainExcess(worst)) {
                return provedJudgement(
                    m_tensor, *proof, worst.asStored(),
                    {"in " + rectText(m_tensor, anchors[0]) + ", the worst of its suspect tiles",
                     placeInView(m_tensor, anchors[0])});
            }
        }
        return concludeUnproved(evidence);
    }

private:
    Judgement concludeUnproved(const Evidence& evidence) const
    {
        const MeasuredPair& pair = m_examiner.pair;
        const ErrorStats& whole = m_survey.errors;
        const ErrorSums& part = evidence.asStored();
        const double energyGain = whole.decodedEnergy / whole.signal;
        // A rotation keeps a matrix's energy, but for the norm's gain that is folded into it.
        if (m_intent.rotates && energyGain > 1e-4 && energyGain < 1e4)
            return movedOnPurpose(m_tensor.name, "is rotated, as its quantizer declares");
        if (std::optional<Finding> order =
                whole.noise > whole.signal / 10 ? findReorderedRows(m_examiner) : std::nullopt)
            return judgementOf(std::move(*order));

        // Compensating moves a quiet tile far, but never by 15 dB over its rounding.
        const bool isGross = !m_intent.movesWeights() || part.noise > 30 * part.reference ||
                             evidence.errors().decodedEnergy == 0;
        const bool isUnrelated = whole.cosine().value_or(0) < unrelatedCosine;
        // One tile of garbage may outweigh the tensor. But in a coarse format, other weights look right in
        // places.
        const bool maySpareTiles = !isUnrelated || whole.signal > 30 * m_survey.review.referenceNoise;
        if (m_where.place && isGross && maySpareTiles &&
            evidence.errors().cosine().value_or(0) < unrelatedCosine)
            return unrelated(evidence.errors(), m_where);
        if (isUnrelated)
            return unrelated(whole, {});

        const ErrorSums all{whole.signal, whole.noise, m_survey.review.referenceNoise};
        const bool isLocal = m_where.place && m_excess <= 1;
        const std::string figures = tensorFigures(m_survey);
        const std::string localFigures =
            fmt::format("keeps {} as a whole, but loses more than its format should {}: the part tried keeps "
                        "{} where {} is expected",
                        dbText(all.signal, all.noise), m_where.text, dbText(part.signal, part.noise),
                        dbText(part.signal, part.reference));
        const bool isMild =
            m_excess > 1 && all.noise <= mostExcessOfRounding * pair.model.allowance * all.reference;
        // compressed-tensors need not say that GPTQ chose its codes.
        const bool mayCompensate = isMild &&
                                   pair.copy->info().encoding.convention == Convention::CompressedTensors &&
                                   pair.model.relativeNoise == 0;
        if (pair.model.scheme && (m_intent.movesWeights() || mayCompensate))
            return movedOnPurpose(m_tensor.name,
                                  (isLocal ? localFigures : figures) +
                                      ", as when a calibrated quantizer moves weights on purpose");
        if (pair.original->info().quantized && pair.model.scheme && !isLocal && m_excess < 1000)
            return warning(FindingCode::Requantized, figures + ", and its original is quantized too", all,
                           {});
        if (!isLocal && showsCoarserCodes(evidence))
            return warning(FindingCode::Requantized,
                           figures + ", and its values show that it was once in 4 bits", all, {});
        if (isMild && pair.model.scheme)
            return warning(FindingCode::Requantized, figures + ", which is the noise of two roundings", all,
                           {});

        const ErrorSums& shown = isLocal ? part : all;
        Judgement judgement = warning(FindingCode::UnexplainedError,
                                      (isLocal ? localFigures : figures + ", as a whole") +
                                          "; no known cause explains the excess",
                                      shown, m_where);
        // Fine-tuning and merging leave far more than 10 dB.
        if (shown.noise > shown.signal / 10 && shown.noise > 16 * shown.reference && judgement.finding)
            judgement.finding->severity = Severity::Error;
        return judgement;
    }

    Judgement warning(FindingCode code, const std::string& what, const ErrorSums& tried,
                      const Whereabouts& where) const
    {
        return judgementOf({code, Severity::Warning, m_tensor.name,
                            fmt::format("{} {}.", m_tensor.name, what), dbText(tried.signal, tried.reference),
                            dbText(tried.signal, tried.noise), where.place});
    }

    Judgement unrelated(const ErrorStats& errors, const Whereabouts& where) const
    {
        const std::optional<double> cosine = errors.cosine();
        const std::string found = cosine ? fmt::format("a cosine of {:.2f} with the original", *cosine)
                                  : errors.signal == 0 ? "values where the original has zeros"
                                                       : "only zeros";
        const std::string_view measured = where.place ? "the part tried" : "it";
        if (where.isInTiles) {
            return judgementOf(
                {FindingCode::DamagedTiles, Severity::Error, m_tensor.name,
                 fmt::format("{} is damaged {}: {} has {}.", m_tensor.name, where.text, measured, found),
                 "the original's values", found, where.place});
        }
        return judgementOf(
            {FindingCode::OtherWeights, Severity::Error, m_tensor.name,
             fmt::format("{} holds other weights {}: {} has {}.", m_tensor.name, where.text, measured, found),
             "a cosine near 1", found, where.place});
    }

    const Examiner& m_examiner;
    const PairSurvey& m_survey;
    const Intent& m_intent;
    const TensorInfo& m_tensor;
    Whereabouts m_where;
    double m_excess; ///< The whole tensor's noise over the most that passes.
};

/// The simulation loses as much, so this is the scheme's fault and not the writer's.
std::optional<Finding> unscaledLoss(const MeasuredPair& pair, const PairSurvey& survey)
{
    const ErrorStats& errors = survey.errors;
    const TensorInfo& tensor = pair.original->info();
    const double scaledNoise = pair.model.relativeNoise * errors.signal;
    // 6 dB is a whole bit of the mantissa. Biases and norms are too few to matter, and too small to judge.
    if (!pair.model.isUnscaled() || !pair.model.scheme || tensor.shape.size() < 2 ||
        errors.noise < 4 * scaledNoise)
        return std::nullopt;
    const float top = pair.model.scheme->recipe.high;
    const std::string loss =
        survey.values.range().amax() > top
            ? fmt::format("values over {:g} are clipped", top)
            : fmt::format("{:.1f}% of its weights become zero",
                          100 * static_cast<double>(errors.flushed) / static_cast<double>(errors.count));
    const std::string expected = dbText(errors.signal, scaledNoise);
    const std::string found = dbText(errors.signal, errors.noise);
    return Finding{FindingCode::UnscaledLoss,
                   Severity::Warning,
                   tensor.name,
                   fmt::format("{} is FP8 without a scale, so {}: it keeps {} where a scale would keep {}.",
                               tensor.name, loss, found, expected),
                   expected,
                   found};
}

} // namespace

void PairSurvey::add(const PanelMeasure& measure, const PanelReview& simulated)
{
    values.merge(measure.values);
    errors.merge(measure.errors);
    firstNonfinite = firstNonfinite ? firstNonfinite : measure.firstNonfinite;
    firstUnequal = firstUnequal ? firstUnequal : measure.firstUnequal;
    review.simulatedNoise += measure.isPlainlyFine ? measure.expectedNoise : simulated.simulatedNoise;
    review.referenceNoise += measure.isPlainlyFine ? measure.expectedNoise : simulated.referenceNoise;
    review.moved.merge(simulated.moved);
    if (simulated.suspects == 0)
        return;
    if (review.suspects == 0 || simulated.worstExcess > review.worstExcess) {
        review.worstExcess = simulated.worstExcess;
        review.worstSuspect = simulated.worstSuspect;
    }
    review.suspects += simulated.suspects;
    for (const Rect& cell : simulated.firstSuspects) {
        if (review.firstSuspects.size() < PanelReview::namedCells)
            review.firstSuspects.push_back(cell);
    }
    lastSuspect = simulated.worstSuspect;
    if (suspectMatrices.empty() || suspectMatrices.back() != measure.rect.matrix)
        suspectMatrices.push_back(measure.rect.matrix);
}

std::optional<double> PairSurvey::expectedSqnrDb(const MeasuredPair& pair) const
{
    if (pair.model.scheme)
        return decibels(errors.signal, review.simulatedNoise);
    if (errors.noise == 0 || pair.model.castType == DType::F32 ||
        pair.original->info().dtype == pair.copy->info().dtype)
        return std::nullopt;
    return decibels(1, mantissaNoise(pair.model.castType == DType::F16 ? 10 : 7));
}

Judgement judgePair(const Examiner& examiner, const PairSurvey& survey, const Intent& intent)
{
    const MeasuredPair& pair = examiner.pair;
    const TensorInfo& tensor = pair.original->info();
    const ErrorStats& errors = survey.errors;
    if (survey.firstUnequal) {
        return judgementOf({FindingCode::OtherWeights, Severity::Error, tensor.name,
                            fmt::format("{} holds other integers than the original, first in {}.",
                                        tensor.name, rectText(tensor, *survey.firstUnequal)),
                            "equal integers", "others", placeInView(tensor, *survey.firstUnequal)});
    }
    if (errors.noise == 0)
        return {FindingCode::Identical};

    // The copy's format may well predict this, but nothing is left of the weight.
    if (errors.decodedEnergy == 0 && errors.noise <= 2 * survey.review.referenceNoise &&
        tensor.role.kind != TensorKind::Bias && !tensor.shape.empty()) {
        return judgementOf(
            {FindingCode::MostlyZeroed, Severity::Error, tensor.name,
             fmt::format("All values of {} are too small for the copy's format, and have become zero.",
                         tensor.name),
             "the original's values", "only zeros"});
    }

    // One outlier's luck may be most of the noise, and few values stray by chance: three standard errors.
    const double chance = 1 + (3 * std::sqrt(8 / static_cast<double>(errors.count)));
    const MovedCells& moved = survey.review.moved;
    const double excess = (errors.noise - std::max(moved.noise, errors.maxAbsError * errors.maxAbsError)) /
                          (suspectExcess * pair.model.allowance * chance * survey.review.referenceNoise);
    if (survey.review.suspects > 0 || excess > 1)
        return Inquiry(examiner, survey, intent, excess).conclude();
    if (std::optional<Finding> loss = unscaledLoss(pair, survey))
        return judgementOf(std::move(*loss));
    // Codes that were only repacked lose far less than a rounding.
    if (tensor.quantized && pair.model.scheme && errors.noise > survey.review.referenceNoise / 10) {
        return judgementOf(
            {FindingCode::Requantized, Severity::Warning, tensor.name,
             fmt::format("{} is {} already, so the copy in {} has been rounded twice; the second "
                         "rounding alone keeps {}.",
                         tensor.name, tensor.layout, pair.copy->info().layout,
                         dbText(errors.signal, errors.noise)),
             "an unquantized original", tensor.layout});
    }
    if (moved.count > 0) {
        return movedOnPurpose(
            tensor.name, fmt::format("keeps {} as a whole. An imatrix chose the scales of {} of its {} for "
                                     "their most important columns, at the cost of the others",
                                     dbText(errors.signal, errors.noise), countText(moved.count),
                                     countText(cellsOfPair(pair), "tile")));
    }
    return {FindingCode::Noise};
}

Judgement judgeShapes(const Examiner& examiner, const Intent& intent)
{
    const TensorInfo& original = examiner.pair.original->info();
    const TensorInfo& copy = examiner.pair.copy->info();
    Finding finding{FindingCode::OtherShape,
                    Severity::Error,
                    original.name,
                    fmt::format("{} is {} in the original and {} in the copy.", original.name,
                                shapeText(original.shape), shapeText(copy.shape)),
                    shapeText(original.shape),
                    shapeText(copy.shape)};
    const std::array<Rect, 1> corner{};
    if (original.elements() > 0 && original.matrices() == copy.matrices() &&
        original.storedExtent().transposed() == copy.storedExtent()) {
        if (const auto proof = explainByTranspose(examiner, intent, corner)) {
            finding.code = proof->code;
            finding.message += fmt::format(" Transposing it back gives the part tried {}.",
                                           dbText(proof->undone.signal, proof->undone.noise));
        }
    }
    return judgementOf(std::move(finding));
}

std::optional<Finding> nonfiniteDecodedFinding(const TensorInfo& original, const PairSurvey& survey)
{
    if (!survey.firstNonfinite)
        return std::nullopt;
    return Finding{FindingCode::NonfiniteDecoded,
                   Severity::Error,
                   original.name,
                   fmt::format("{} decodes to NaN or infinity in place of {}, first in {}.", original.name,
                               countText(survey.errors.nonfiniteDecoded, "finite value"),
                               rectText(original, *survey.firstNonfinite)),
                   "finite values",
                   "NaN or infinity",
                   placeInView(original, *survey.firstNonfinite)};
}

Judgement movedOnPurpose(const std::string& tensor, std::string_view how)
{
    return judgementOf(
        {FindingCode::MovedWeights, Severity::Note, tensor, fmt::format("{} {}.", tensor, how)});
}

} // namespace quantloupe
