#include "core/results/evaluation_verdict.h"

#include "core/report/number_text.h"
#include "tests/support/files.h"
#include "tests/support/sample_evaluation.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

class EvaluationVerdictTest : public QObject {
    Q_OBJECT

    static QString verdictOf(const Evaluation& evaluation)
    {
        return QString::fromStdString(joined(evaluationVerdict(evaluation), "\n"));
    }

    static Evaluation evaluationOf(std::vector<CandidateResult> candidates)
    {
        return {.referencePerplexity = 16, .results = std::move(candidates)};
    }

private slots:
    void ranksBySizeAndSaysWhoIsBeaten()
    {
        const Evaluation evaluation = sampleEvaluation();
        QStringList standings;
        for (const RankedCandidate& ranked : rankCandidates(evaluation))
            standings << QString::fromStdString(ranked.candidate->name + ": " +
                                                standingText(evaluation, ranked));
        const QStringList expected{"int4:group128: tied with nvfp4", "nvfp4: tied with int4:group128",
                                   "plan.json: best for its size",   "=<b>copy</b>|é: beaten by plan.json",
                                   "model-fp8: best for its size",   "int8:channel: at the noise floor",
                                   "BF16 rounding: noise floor",     "broken: gives NaN or infinity"};
        QCOMPARE(standings, expected);
        for (const char* part :
             {"int8:channel is closest to the original", "int4:group128 is smallest",
              "plan.json beats =<b>copy</b>|é: it is smaller", "broken gives NaN",
              "between int4:group128 and nvfp4 is noise", "int8:channel loses no more than that"})
            VERIFY_CONTAINS(verdictOf(evaluation), part);
    }

    void aTieBeatsNothing()
    {
        Evaluation evaluation = evaluationOf({sampleCandidate("a", CandidateKind::Copy, 10, 0.10),
                                              sampleCandidate("b", CandidateKind::Copy, 10, 0.11)});
        VERIFY_CONTAINS(verdictOf(evaluation), "a beats b: it is no larger");
        VERIFY_CONTAINS(verdictOf(evaluation), "Every difference in KL is larger than the noise");
        evaluation.results[0].tiedWith = {"b"};
        evaluation.results[1].tiedWith = {"a"};
        QVERIFY(!verdictOf(evaluation).contains("beats"));
        VERIFY_CONTAINS(verdictOf(evaluation), "between a and b is noise");
        evaluation.results.push_back(sampleCandidate("c", CandidateKind::Copy, 10, 0.12));
        evaluation.results[0].tiedWith = {"b", "c"};
        evaluation.results[2].tiedWith = {"a"};
        QCOMPARE(joined(noiseSentences(evaluation)),
                 "The difference in KL between a and each of b and c is noise on this text.");
    }

    void theNoiseFloorIsNoContender()
    {
        Evaluation evaluation = evaluationOf({sampleCandidate("a", CandidateKind::Copy, 20, 0.11),
                                              sampleCandidate("floor", CandidateKind::NoiseFloor, 10, 0.1)});
        QVERIFY(verdictOf(evaluation).startsWith("a has a KL of 0.110 ± 0.007 at 20.0 MiB."));
        QVERIFY(rankCandidates(evaluation).front().beatenBy == nullptr);
        QVERIFY(!rankCandidates(evaluation).front().isAtNoiseFloor);
        evaluation.results[0].tiedWith = {"floor"};
        VERIFY_CONTAINS(verdictOf(evaluation), "a loses no more than that");
    }

    void saysSomethingWithoutFigures()
    {
        QCOMPARE(verdictOf(evaluationOf({})), "There is no candidate to rank.");
        QVERIFY(verdictOf({}).startsWith("The original gives NaN or infinity"));
        QCOMPARE(verdictOf(evaluationOf({CandidateResult{"a"}, CandidateResult{"b"}})),
                 "a and b give NaN or infinity, and cannot be ranked.");
    }

    void saysWhatAKlMeans()
    {
        const Evaluation evaluation = sampleEvaluation();
        QCOMPARE(
            meaningSentence(evaluation, evaluation.results[3]),
            "int4:group128 disagrees with the original on the likeliest next token at 12.5% of positions, "
            "about 1 in 8. Perplexity goes from 16.00 to 20.00 (+25.0%).");
        const CandidateResult exact = sampleCandidate("same", CandidateKind::Copy, 1, 0);
        VERIFY_CONTAINS(meaningSentence(evaluation, exact).c_str(),
                        "at every position. Perplexity stays at 16.00.");
        QCOMPARE(layersSentence(exact) + tokenSentence(exact) + clippingSentence(exact), "");
    }

    void layersAreRankedByGrowthOfTheSquaredError()
    {
        // The squares are 9, 16, 4 and 12, so they grow by 9, 7 and 8.
        const CandidateResult candidate{
            .name = "a", .layers = {{0, 9, 3}, {1, 0, 4}, {2, 99, 2}, {3, 0, std::sqrt(12.0)}}};
        QCOMPARE(layersSentence(candidate), "The error of a grows most in layer 0 (37.5% of all growth), "
                                            "layer 3 (33.3%) and layer 1 (29.2%).");
        QCOMPARE(worstLayers(candidate, 1).size(), 1U);
        QCOMPARE(worstLayers(candidate, 9).size(), 3U);
    }

    void namesTokensOutliersAndClipping()
    {
        const Evaluation evaluation = sampleEvaluation();
        VERIFY_CONTAINS(
            tokenSentence(evaluation.results[0]).c_str(),
            "after \" the capital of France is\", with a KL of 0.250. The original expects \" Paris\"");
        VERIFY_CONTAINS(outliersSentence(evaluation).c_str(),
                        "channel 507 in the input of layers.3.down.weight. It reaches 512 times");
        VERIFY_CONTAINS(clippingSentence(evaluation.results[0]).c_str(), "2 static scales clip");
    }

    void tokensAreQuotedOnOneLine()
    {
        QCOMPARE(quotedTokens(" a\n\t\"b\\  c\x1B\xE6é模"), "\" a\\n\\t\\\"b\\\\␣␣c\\x1b\\xe6é模\"");
        QCOMPARE(quotedTokens("\xE2\x80\xA8"), "\"\\xe2\\x80\\xa8\"");
        QCOMPARE(quotedTokens(""), "\"\"");
    }

    void numbersKeepTheirMeaning()
    {
        QCOMPARE(klText(0), "0");
        QCOMPARE(klText(3.14e-7), "3.1e-07");
        QCOMPARE(klText(0.012345), "0.0123");
        QCOMPARE(meanKlText({.mean = 12.34, .standardError = 0.004}), "12.340 ± 0.004");
        QCOMPARE(percentText(0.99999), ">99.9%");
        QCOMPARE(percentText(1e-5), "<0.1%");
        QCOMPARE(perplexityText(123456.7), "123,457");
        QCOMPARE(perplexityChangeText(evaluationOf({}), {.perplexity = 200}), "×12.5");
        QCOMPARE(perplexityChangeText(evaluationOf({}), {.perplexity = 15.96}), "-0.25%");
    }
};

} // namespace quantloupe::test

using quantloupe::test::EvaluationVerdictTest;
QUANTLOUPE_SUITE(EvaluationVerdictTest)

#include "evaluation_verdict_test.moc"
