#include "core/formats/block_codec.h"
#include "core/layouts/gguf_blocks.h"
#include "tests/support/suite.h"

#include <hwy/targets.h>

#include <QScopeGuard>
#include <QTest>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <random>

using namespace quantloupe;

class BlockCodecTest : public QObject {
    Q_OBJECT

    using Row = std::vector<float>;
    static constexpr std::size_t stretch = 256;

    struct Encoded {
        std::vector<std::byte> blocks;
        Row decoded;
    };

    /// Empty weights stand for none.
    static Encoded encoded(const BlockCodec& codec, std::span<const float> values,
                           std::span<const float> weights = {})
    {
        Encoded result;
        result.blocks.resize(values.size() / codec.elements * codec.bytes);
        result.decoded.resize(values.size());
        codec.encode({values.data(), weights.empty() ? nullptr : weights.data(), std::ssize(values),
                      result.blocks.data(), result.decoded.data()});
        return result;
    }

    static Row normalRow(std::size_t stretches, float deviation = 0.02F)
    {
        std::mt19937 random(1);
        std::normal_distribution<float> normal(0, deviation);
        Row row(stretches * stretch);
        std::ranges::generate(row, [&] { return normal(random); });
        return row;
    }

    /// Spread evenly over six orders of magnitude.
    static Row unevenWeights(std::size_t count)
    {
        std::mt19937 random(2);
        std::uniform_real_distribution<float> exponent(-3, 3);
        Row row(count);
        std::ranges::generate(row, [&] { return std::pow(10.0F, exponent(random)); });
        return row;
    }

    /// Each stretch mixes two sizes from all of F32's range, or zeros, in a pattern of its own.
    static Row awkwardRow(unsigned seed, bool isSigned)
    {
        std::mt19937 random(seed);
        const auto anySize = [&] {
            const int exponent = static_cast<int>(random() % 2 == 0 ? random() % 300 : 125 + (random() % 70));
            return std::ldexp(1.0F, std::min(exponent - 165, 127));
        };
        Row row;
        while (row.size() < 300 * stretch) {
            const std::array sizes{anySize(), anySize()};
            const std::size_t period = std::size_t{1} << (random() % 9);
            const std::size_t firsts = 1 + (random() % period);
            const bool varies = random() % 3 != 0;
            const auto signs = isSigned ? random() % 3 : 0;
            for (std::size_t i = 0; i < stretch; ++i) {
                const float share = varies ? static_cast<float>(random() % 1999) / 1000 : 1;
                const bool negative = signs == 1 || (signs == 2 && random() % 2 == 0);
                row.push_back(sizes[i % period < firsts ? 0 : 1] * (negative ? -share : share));
            }
        }
        return row;
    }

    /// Weighted squared error over weighted squared values.
    static double lossOf(const Row& values, const Row& decoded, const Row& weights = {})
    {
        double error = 0;
        double signal = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            const double weight = weights.empty() ? 1 : weights[i];
            error += weight * std::pow(double{values[i]} - decoded[i], 2);
            signal += weight * std::pow(double{values[i]}, 2);
        }
        return error / signal;
    }

    static double plainLoss(const BlockCodec& codec, const Row& values)
    {
        return lossOf(values, encoded(codec, values).decoded);
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<BlockCodec>("codec");
        for (const BlockCodec& codec : blockCodecs())
            QTest::newRow(std::string(codec.name).c_str()) << codec;
    }

    void agreesWithTheReaderOnAnyFiniteValues()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const GgufCodec* reader = findGgufCodec(codec.type);
        QCOMPARE(codec.run, reader->run);
        QCOMPARE(codec.codeBits, reader->codeBits);
        QCOMPARE(findBlockCodec(codec.name)->type, codec.type);
        for (const Row& values : {normalRow(300), awkwardRow(3, true)}) {
            for (const Row& weights : {Row(), awkwardRow(4, false)}) {
                const Encoded ours = encoded(codec, values, weights);
                Row read(values.size());
                reader->values(ours.blocks.data(), std::ssize(values) / codec.elements, read.data());
                QVERIFY(std::ranges::equal(std::as_bytes(std::span(read)),
                                           std::as_bytes(std::span(ours.decoded))));
                QVERIFY(std::ranges::all_of(read, [](float value) { return std::isfinite(value); }));
            }
        }
    }

    void writesTheSameBytesOnEveryTarget()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const auto restore = qScopeGuard([] { hwy::SetSupportedTargetsForTest(0); });
        const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
        for (const auto& [values, weights] : {std::pair(normalRow(30), unevenWeights(30 * stretch)),
                                              std::pair(awkwardRow(5, true), awkwardRow(6, false))}) {
            const auto expected = encoded(codec, values, weights).blocks;
            for (const std::int64_t target : targets) {
                hwy::SetSupportedTargetsForTest(target);
                QVERIFY2(encoded(codec, values, weights).blocks == expected, hwy::TargetName(target));
            }
        }
    }

    void writesTheSameBytesForAnySplitOfARow()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const Row values = normalRow(20);
        const Row weights = unevenWeights(values.size());
        const auto whole = encoded(codec, values, weights).blocks;
        for (const std::int64_t blocks : {1, 3, 9}) {
            std::vector<std::byte> pieces(whole.size());
            for (std::int64_t first = 0; first < std::ssize(values); first += blocks * codec.elements) {
                codec.encode({&values[first], &weights[first],
                              std::min(blocks * codec.elements, std::ssize(values) - first),
                              &pieces[first / codec.elements * codec.bytes]});
            }
            QVERIFY(pieces == whole);
        }
    }

    void losesLessThanGgmlOnNormalValues()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        // What ggml_quantize_chunk keeps of normally distributed values, with no importance.
        const std::map<std::string_view, double> decibels{
            {"q4_1", 22.1}, {"q5_0", 27.4}, {"q5_1", 28.4}, {"q2_k", 10.6},   {"q3_k", 16.4},
            {"q4_k", 22.9}, {"q5_k", 28.8}, {"q6_k", 35.0}, {"iq4_nl", 22.4}, {"iq4_xs", 22.3}};
        for (const float deviation : {0.01F, 1.0F, 3000.0F})
            QCOMPARE_GT(-10 * std::log10(plainLoss(codec, normalRow(200, deviation))),
                        decibels.at(codec.name));
    }

    void spendsItsPrecisionWhereTheWeightsAre()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const Row values = normalRow(50);
        const Row weights = unevenWeights(values.size());
        QCOMPARE_LT(lossOf(values, encoded(codec, values, weights).decoded, weights),
                    0.6 * lossOf(values, encoded(codec, values).decoded, weights));
    }

    void takesEqualWeightsAsNone()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const Row values = normalRow(4);
        for (const float weight : {0.0F, 1e-44F, 1.0F, std::numeric_limits<float>::max()})
            QVERIFY(encoded(codec, values, Row(values.size(), weight)).blocks ==
                    encoded(codec, values).blocks);
    }

    void keepsValuesWhoseWeightIsZero()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        const Row values = normalRow(50);
        // Single values, and whole runs.
        for (const std::size_t width : {1, 32}) {
            Row weights(values.size());
            for (std::size_t i = 0; i < weights.size(); ++i)
                weights[i] = i / width % 4 == 0 ? 1 : 0;
            QCOMPARE_LT(lossOf(values, encoded(codec, values, weights).decoded),
                        4 * plainLoss(codec, values));
        }
    }

    void keepsZerosAndConstants()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        for (const float tiny : {0.0F, -0.0F, 1e-40F, -1e-20F})
            QVERIFY(encoded(codec, Row(stretch, tiny)).decoded == Row(stretch, 0));
        for (const float constant : {1.0F, -1.0F, 0.037F, -777.7F, 60000.0F})
            QCOMPARE_LT(plainLoss(codec, Row(stretch, constant)), 1e-6);

        Row values = normalRow(1);
        std::fill_n(values.begin(), 32, 0);
        const Row decoded = encoded(codec, values).decoded;
        QCOMPARE(std::count(decoded.begin(), decoded.begin() + 32, 0.0F), 32);
    }

    void keepsValuesThatLieFarFromZero()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        for (const float centre : {1.0F, -1.0F}) {
            Row values = normalRow(8, 0.1F);
            const double spread = plainLoss(codec, values) / 100;
            std::ranges::for_each(values, [&](float& value) { value += centre; });
            const bool hasOffsets = findGgufCodec(codec.type)->biases != nullptr;
            QCOMPARE_LT(plainLoss(codec, values), (hasOffsets ? 2 : 100) * spread);
        }
    }

    void clipsWhatIsTooLargeForItsScales()
    {
        QFETCH_GLOBAL(BlockCodec, codec);
        for (const float huge : {1e10F, -std::numeric_limits<float>::max()}) {
            for (const float value : encoded(codec, Row(stretch, huge)).decoded)
                QCOMPARE_GE(huge > 0 ? value : -value, 65504.0F);
        }
    }
};

QUANTLOUPE_SUITE(BlockCodecTest)
#include "block_codec_test.moc"
