#include "core/formats/number_format.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <quantloupe/fp8_format.h>

#include <QFloat16>
#include <QTest>

#include <cmath>
#include <sstream>
#include <unordered_set>

using namespace quantloupe;

namespace {

/// From the definition of a binary float, with no bit tricks.
double valueByDefinition(const FloatSpec& spec, std::uint32_t code)
{
    const int steps = 1 << spec.mantissaBits;
    const int exponent = static_cast<int>(code) / steps;
    const double fraction = static_cast<double>(code % steps) / steps;
    return exponent == 0 ? std::ldexp(fraction, 1 - spec.bias)
                         : std::ldexp(1 + fraction, exponent - spec.bias);
}

/// By trying every code.
std::uint32_t nearestCode(const std::vector<double>& values, double size)
{
    size = std::min(size, values.back());
    std::uint32_t best = 0;
    for (std::uint32_t code = 1; code < values.size(); ++code) {
        const double gain = std::abs(values[best] - size) - std::abs(values[code] - size);
        if (gain > 0 || (gain == 0 && code % 2 == 0))
            best = code;
    }
    return best;
}

} // namespace

class CodecTest : public QObject {
    Q_OBJECT

private slots:
    void everyCodeAndEveryHalfFollowTheDefinition()
    {
        for (const NumberFormat& format : numberFormats()) {
            if (!format.floating)
                continue;
            const FloatSpec spec = *format.floating;
            std::vector<double> values;
            for (std::uint32_t code = 0; values.empty() || values.back() < spec.max; ++code) {
                values.push_back(valueByDefinition(spec, code));
                QVERIFY(decodeFloat(spec, code) == values.back());
                QVERIFY(code == 0 || decodeFloat(spec, code | spec.signBit()) == -values.back());
            }
            for (std::uint16_t half = 0; half < 0x8000; ++half) {
                for (const float value : {decodeBf16(half), decodeF16(half)}) {
                    if (std::isnan(value))
                        continue;
                    const std::uint32_t code = nearestCode(values, value);
                    const bool hasSign = code != 0 || spec.specials != FloatSpec::Specials::Unsigned;
                    QCOMPARE(encodeFloat(spec, value), code);
                    QCOMPARE(encodeFloat(spec, -value), hasSign ? code | spec.signBit() : 0);
                }
            }
        }
    }

    void specialCodes()
    {
        const auto decode = [](const char* format, std::uint32_t code) {
            return decodeFloat(findNumberFormat(format)->floating.value_or(FloatSpec{}), code);
        };
        QVERIFY(std::isnan(decode("e4m3", 0x7F)) && std::isnan(decode("e4m3", 0xFF)));
        QVERIFY(std::isinf(decode("e5m2", 0x7C)) && decode("e5m2", 0xFC) < 0 &&
                std::isnan(decode("e5m2", 0x7D)));
        QVERIFY(std::isnan(decode("e4m3fnuz", 0x80)) && std::isnan(decode("e5m2fnuz", 0x80)));
        QCOMPARE(decode("e4m3fnuz", 0x7F), 240.0F);
        QVERIFY(decodeE8M0(0) == std::ldexp(1.0F, -127) && decodeE8M0(127) == 1 &&
                std::isnan(decodeE8M0(255)));
    }

    void halvesAgreeWithQt()
    {
        for (std::uint16_t code = 0; code < 0x7C00; ++code) {
            const float value = std::bit_cast<qfloat16>(code);
            const float next = code == 0x7BFF ? 65536 : decodeF16(code + 1);
            const float middle = (value + next) / 2;
            QVERIFY(decodeF16(code) == value);
            QCOMPARE(encodeF16(-value), code | 0x8000);
            QCOMPARE(encodeF16(middle), code + (code % 2));
            QCOMPARE(encodeF16(std::nextafter(middle, 0.0F)), code);
            QCOMPARE(encodeF16(std::nextafter(middle, next)), code + 1);
        }
    }

    void bf16RoundsTiesToEven()
    {
        QCOMPARE(encodeBf16(floatOf(0x3F808000)), 0x3F80);
        QCOMPARE(encodeBf16(floatOf(0x3F818000)), 0x3F82);
        QCOMPARE(encodeBf16(f32Max), 0x7F80);
        QVERIFY(std::isnan(decodeBf16(encodeBf16(floatOf(0x7F800001)))));
    }

    void fp8FormatHasThePublishedConstants()
    {
        constexpr Fp8Format e4m3 = Fp8Format::E4M3;
        constexpr Fp8Format e5m2 = Fp8Format::E5M2;
        QVERIFY(e4m3.maxValue() == 448 && e4m3.minPositiveNormal() == 0x1p-6F && e4m3.exponentBias() == 7);
        QVERIFY(e5m2.maxValue() == 57344 && e5m2.minPositiveNormal() == 0x1p-14F &&
                e5m2.exponentBias() == 15);
        QVERIFY(e4m3.exponentBits() == 4 && e4m3.mantissaBits() == 3);
        QVERIFY(e5m2.exponentBits() == 5 && e5m2.mantissaBits() == 2);
        QCOMPARE(e4m3.encode(1e9F), 0x7E);
        QCOMPARE(e5m2.encode(-INFINITY), 0xFB);
        QVERIFY(std::isnan(e4m3.decode(e4m3.encode(NAN))));
        QCOMPARE(e4m3.decode(0x38), 1.0F);
    }

    void fp8FormatIsAValue()
    {
        const std::unordered_set<Fp8Format> both{Fp8Format::E4M3, Fp8Format::E5M2, Fp8Format::E4M3};
        QCOMPARE(both.size(), 2U);
        QVERIFY(Fp8Format() < Fp8Format::E5M2);
        for (const Fp8Format format : both)
            QVERIFY(Fp8Format::fromJson(format.toJson()) == format);
        QVERIFY(Fp8Format::fromJson(R"( "E5M2" )") == Fp8Format::E5M2);
        std::ostringstream printed;
        printed << Fp8Format(Fp8Format::E5M2);
        QCOMPARE(printed.str(), "e5m2");
        VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, [] { Fp8Format::fromName("e3m4"); }),
                        "e4m3 and e5m2");
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [] { Fp8Format::fromJson("8"); }), "a JSON string");
    }
};

QUANTLOUPE_SUITE(CodecTest)
#include "codec_test.moc"
