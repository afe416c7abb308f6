#include "core/compute/backends.h"
#include "core/compute/conformance.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/formats/scheme.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <numeric>
#include <random>

using namespace quantloupe;

namespace {

std::shared_ptr<const Backend> cpuWith(const QString& target)
{
    return openBackend({"cpu", target.toStdString()});
}

std::vector<std::uint16_t> everyHalf()
{
    std::vector<std::uint16_t> codes(65536);
    std::iota(codes.begin(), codes.end(), 0);
    return codes;
}

/// The codes that a backend gives one row of 16-bit values.
std::vector<std::uint8_t> codesFor(const Backend& backend, const Scheme& scheme, DType dtype,
                                   const std::vector<std::uint16_t>& values)
{
    const auto worker = backend.createWorker();
    const auto stage = worker->stage(2 * values.size());
    std::ranges::copy(std::as_bytes(std::span(values)), stage.begin());
    std::vector<std::uint8_t> codes(values.size());
    std::array<TileScale, 1> scale;
    const QuantizeTask task{
        {stage.data(), dtype, {1, std::ssize(values)}}, {scheme.recipe, scheme.tile}, scale, codes};
    worker->quantize({&task, 1});
    return codes;
}

} // namespace

class SimdTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("target");
        if (simdTargets().size() == 1)
            QSKIP("This CPU has no vector unit that the kernels use.");
        for (const std::string& target : simdTargets()) {
            if (target != "scalar")
                QTest::newRow(target.c_str()) << QString::fromStdString(target);
        }
    }

    void everySchemeAgreesWithTheReference()
    {
        QFETCH_GLOBAL(QString, target);
        for (const std::string& scheme : conformanceSchemes()) {
            const std::string disagreement = checkScheme(*cpuWith(target), scheme).disagreement;
            QVERIFY2(disagreement.empty(), (scheme + ", " + disagreement).c_str());
        }
    }

    void dequantizationAgreesWithTheReference()
    {
        QFETCH_GLOBAL(QString, target);
        QCOMPARE(checkDequantization(*cpuWith(target)).disagreement.c_str(), "");
    }

    void everyCodeWidensToTheSameBits()
    {
        QFETCH_GLOBAL(QString, target);
        const std::vector<std::uint16_t> codes = everyHalf();
        const std::byte* bytes = std::as_bytes(std::span(codes)).data();
        for (const DType dtype :
             {DType::BF16, DType::F16, DType::F8E4M3, DType::F8E5M2, DType::F8E4M3Fnuz, DType::F8E5M2Fnuz}) {
            std::vector<float> found(codes.size());
            std::vector<float> expected(codes.size());
            cpuWith(target)->hostCodec().widen(dtype, bytes, codes.size(), found.data());
            widenScalar(dtype, bytes, codes.size(), expected.data());
            QVERIFY2(test::bytesOf(found) == test::bytesOf(expected), std::string(dtypeName(dtype)).c_str());
        }
    }

    void everyRoundingCaseNarrowsToTheSameBits()
    {
        QFETCH_GLOBAL(QString, target);
        std::vector<float> values;
        for (const std::uint32_t upper : everyHalf()) {
            for (const std::uint32_t lower :
                 {0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xF000})
                values.push_back(floatOf((upper << 16) | lower));
        }
        for (const DType dtype : {DType::BF16, DType::F16}) {
            std::vector<std::byte> found(2 * values.size());
            std::vector<std::byte> expected(2 * values.size());
            cpuWith(target)->hostCodec().narrow(values.data(), values.size(), dtype, found.data());
            narrowScalar(values.data(), values.size(), dtype, expected.data());
            QVERIFY(found == expected);
        }
    }

    void everyHalfEncodesToTheSameCode()
    {
        QFETCH_GLOBAL(QString, target);
        for (const DType dtype : {DType::BF16, DType::F16}) {
            // Together, the huge values would send all the others to the reference too.
            std::array<std::vector<std::uint16_t>, 2> groups;
            for (const std::uint16_t code : everyHalf())
                groups.at(dtype == DType::BF16 && magnitude(decodeBf16(code)) > 0x1p18F ? 1 : 0)
                    .push_back(code);
            for (const NumberFormat& format : numberFormats()) {
                const Scheme scheme = parseScheme(std::string(format.name) + ":unscaled");
                for (const auto& values : std::span(groups).first(dtype == DType::BF16 ? 2 : 1)) {
                    QVERIFY2(codesFor(*cpuWith(target), scheme, dtype, values) ==
                                 codesFor(*cpuWith("scalar"), scheme, dtype, values),
                             scheme.text.c_str());
                }
            }
        }
    }
};

QUANTLOUPE_SUITE(SimdTest)
#include "simd_test.moc"
