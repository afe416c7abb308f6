#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <quantloupe/model.h>

#include <QTest>

#include <cmath>

namespace quantloupe::test {

class ModelTest : public QObject {
    Q_OBJECT

    Model modelOf(const std::vector<RawTensor>& tensors) const
    {
        writeFile(m_scratch / "model.safetensors", safetensorsBytes(tensors));
        return Model::open(m_scratch / "model.safetensors");
    }

    Scratch m_scratch;

private slots:
    void readsEveryRunOfElements()
    {
        const std::vector<float> values = gaussian(30, 1);
        const Model model = modelOf({floatTensor("experts.w", {2, 3, 5}, values), floatTensor("b", {}, {7})});
        QCOMPARE(model.tensors().size(), 2U);
        QCOMPARE(model.find("experts.w")->shape, (Shape{2, 3, 5}));
        QCOMPARE(model.find("experts.w")->bytes, 120U);
        QVERIFY(model.find("experts") == nullptr);
        QCOMPARE(model.read("b"), std::vector{7.0F});
        for (int first = 0; first <= 30; ++first) {
            for (int end = first; end <= 30; ++end) {
                std::vector<float> run(end - first);
                model.read("experts.w", first, run);
                QCOMPARE(run, std::vector(values.begin() + first, values.begin() + end));
            }
        }

        std::vector<float> two(2);
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.read("experts.w", 29, two); }),
                        "30 elements");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.read("experts.w", -1, two); }),
                        "30 elements");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.read("c"); }), "no tensor named \"c\"");
    }

    void givesFiguresWorkedOutByHand()
    {
        // The scale is 1, so 0.25 becomes 0 and 2.5 becomes 2.
        const Model model =
            modelOf({floatTensor("w", {1, 4}, {127, 0.25F, 2.5F, NAN}), floatTensor("b", {2}, {1, 2})});
        const ModelAnalysis analysis = model.analyze({.schemes = {"int8:tensor"}});
        const ModelAnalysis::Measured& tensor = analysis.tensors.at(0);
        QCOMPARE(tensor.nonfinite, 1U);
        QCOMPARE(tensor.min.value(), 0.25);
        QCOMPARE(tensor.max.value(), 127.0);
        for (const ModelAnalysis::Loss& loss : {tensor.results.at(0), analysis.totals.at(0)}) {
            QCOMPARE(loss.scheme, "int8:tensor");
            QCOMPARE(loss.bitsPerWeight.value(), 16.0);
            QCOMPARE(loss.bytes, 8U);
            QCOMPARE(loss.flushed, 1U);
            QCOMPARE(loss.maxAbsError, 0.5);
            QCOMPARE(loss.mse.value(), 0.3125 / 3);
            QCOMPARE(loss.sqnrDb.value(), 10 * std::log10(16135.3125 / 0.3125));
            QCOMPARE(loss.histogramEdges.size(), loss.histogramCounts.size() + 1);
        }
        QCOMPARE(analysis.skipped.at(0).name, "b");
        QCOMPARE(analysis.findings.at(0).code, "nonfinite-input");
        QVERIFY(analysis.findings.at(0).severity == ModelAnalysis::Finding::Severity::Warning);
    }

    void reportsProgressAndStops()
    {
        const Model model = Model::open("demo");
        bool finished = false;
        AnalysisOptions options{.include = {"*.0.*"}};
        options.onProgress = [&](std::uint64_t done, std::uint64_t total) { finished = done == total; };
        QCOMPARE(model.analyze(options).totals.size(), 3U);
        QVERIFY(finished);

        std::stop_source source;
        const auto stop = [&](std::uint64_t, std::uint64_t) { source.request_stop(); };
        QVERIFY_THROWS_EXCEPTION(
            Cancelled, model.analyze({.threads = 1, .onProgress = stop, .stop = source.get_token()}));
    }

    void refusesWrongOptions()
    {
        const Model model = Model::open("demo");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.analyze({.schemes = {"fp9"}}); }), "fp9");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.analyze({.threads = -1}); }), "threads");
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { model.analyze({.importance = "absent"}); }),
                        "absent");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [&] { model.analyze({.device = Device::cuda(99)}); }),
                        "CUDA");
    }
};

QUANTLOUPE_SUITE(ModelTest)

} // namespace quantloupe::test

#include "model_test.moc"
