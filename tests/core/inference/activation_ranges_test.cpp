#include "core/inference/activation_ranges.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <limits>
#include <numeric>

namespace quantloupe::test {

class ActivationRangesTest : public QObject {
    Q_OBJECT

private slots:
    void findsOutliersAndWhatAStaticScaleWouldClip()
    {
        const float nan = std::numeric_limits<float>::quiet_NaN();
        // The last column is outside the view.
        std::vector<float> values{1, -30, 0, 2,   1,  999, //
                                  0, 4,   1, 0,   1,  999, //
                                  1, 0,   3, nan, 50, 999, //
                                  0, 30,  0, -1,  0,  999};
        RangeRecorder recorder(4);
        TensorInfo weight{.name = "model.layers.3.mlp.up_proj.weight"};
        weight.role.layer = 3;
        recorder.add(weight, {values.data(), 4, 5, 6}, std::vector<std::int64_t>{0, 1, 2, 3}, {});

        const std::vector<ActivationRange> ranges = recorder.takeRanges();
        QCOMPARE(ranges.size(), 1U);
        const ActivationRange& range = ranges.front();
        QCOMPARE(range.tensor, weight.name);
        QCOMPARE(range.layer, 3);
        QCOMPARE(range.largest, 50.0);
        QCOMPARE(range.rms, std::sqrt(4335.0 / 20));
        QCOMPARE(range.usualChannel, 3.0);
        QCOMPARE(range.outliers.size(), 2U);
        QCOMPARE(range.outliers[0].channel, 4);
        QCOMPARE(range.outliers[1].channel, 1);
        QCOMPARE(range.outliers[1].largest, 30.0);
        QCOMPARE(range.staticClippedTokens, 0.5);
        QVERIFY(recorder.takeRanges().empty());
    }

    void expertsCountAsOne()
    {
        RangeRecorder recorder(6);
        const auto add = [&](std::uint32_t expert, std::vector<float> values,
                             const std::vector<std::int64_t>& tokens) {
            TensorInfo weight{.name =
                                  "model.layers.0.mlp.experts." + std::to_string(expert) + ".up_proj.weight"};
            weight.role.expert = expert;
            recorder.add(weight, {values.data(), std::ssize(values), 1, 1}, tokens, {});
        };
        add(0, {2, 1}, {0, 4});
        add(11, {3, 1}, {4, 5});
        const std::vector<ActivationRange> ranges = recorder.takeRanges();
        QCOMPARE(ranges.size(), 1U);
        QCOMPARE(ranges[0].tensor, "model.layers.0.mlp.experts.*.up_proj.weight");
        QCOMPARE(ranges[0].largest, 3.0);
        // Token 3 went to neither expert.
        QCOMPARE(ranges[0].staticClippedTokens, 0.5);
    }

    void threadsChangeNothing()
    {
        constexpr std::int64_t tokens = 300;
        std::vector<float> values = gaussian(tokens * 37, 3);
        std::vector<std::int64_t> numbers(tokens);
        std::iota(numbers.begin(), numbers.end(), 0);
        const auto measure = [&](int threads) {
            RangeRecorder recorder(tokens);
            recorder.add({.name = "weight"}, {values.data(), tokens, 37, 37}, numbers, {.threads = threads});
            const ActivationRange range = recorder.takeRanges().at(0);
            return std::tuple(range.largest, range.rms, range.usualChannel, range.outliers.size());
        };
        QVERIFY(measure(1) == measure(4));
        QCOMPARE(std::get<3>(measure(1)), 0U);
    }
};

QUANTLOUPE_SUITE(ActivationRangesTest)

} // namespace quantloupe::test

#include "activation_ranges_test.moc"
