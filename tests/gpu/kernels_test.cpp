#include "core/compute/conformance.h"
#include "core/formats/number_format.h"
#include "tests/gpu/shim/fake_gpu.h"
#include "tests/gpu/shim/kernels.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

#if __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#include <cuda_fp8.h>
#endif

using namespace quantloupe;

class KernelsTest : public QObject {
    Q_OBJECT

    static bool mirrorsRightly(shim::Flaw flaw, unsigned seed)
    {
        std::vector<std::uint32_t> words(gpu::blockThreads);
        shim::runGrid(shim::plantedKernel(flaw), {reinterpret_cast<std::byte*>(words.data()), 0, 1, 1}, seed);
        for (std::uint32_t thread = 0; thread < words.size(); ++thread) {
            if (words[thread] != ((255 - thread) ^ 1))
                return false;
        }
        return true;
    }

private slots:
    void theShimShowsRacesAndUnsetSharedMemory()
    {
        for (unsigned seed = 1; seed <= 20; ++seed) {
            QVERIFY(mirrorsRightly(shim::Flaw::None, seed));
            QVERIFY(!mirrorsRightly(shim::Flaw::MissingBarrier, seed));
            QVERIFY(!mirrorsRightly(shim::Flaw::UnsetShared, seed));
        }
    }

    void theShimCatchesDivergence()
    {
        using enum shim::Flaw;
        for (const shim::Flaw flaw : {BarrierInHalfAWarp, BarrierInOneWarp, ShuffleInHalfAWarp}) {
            QVERIFY_THROWS_EXCEPTION(shim::Divergence, mirrorsRightly(flaw, 1));
            QVERIFY(mirrorsRightly(None, 1));
        }
    }

    void schemesMatchTheReference_data()
    {
        QTest::addColumn<QString>("scheme");
        for (const std::string& scheme : conformanceSchemes())
            QTest::newRow(scheme.c_str()) << QString::fromStdString(scheme);
    }

    void schemesMatchTheReference()
    {
        QFETCH(QString, scheme);
        shim::FakeGpu gpu;
        QCOMPARE(checkScheme(*gpu.backend(), scheme.toStdString()).disagreement.c_str(), "");
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void dequantizationMatchesTheReference()
    {
        shim::FakeGpu gpu;
        QCOMPARE(checkDequantization(*gpu.backend()).disagreement.c_str(), "");
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void aDivisorDivides()
    {
        constexpr std::uint32_t most = (1U << 31) - 1;
        std::mt19937 random(1);
        std::vector<std::uint32_t> values{most};
        for (std::uint32_t value = 1; value < 5000; ++value)
            values.insert(values.end(),
                          {value, static_cast<std::uint32_t>(random() >> (2 + value % 30)) + 1});
        for (int power = 1; power < 31; ++power)
            values.insert(values.end(), {(1U << power) - 1, 1U << power, (1U << power) + 1});
        for (const std::uint32_t value : values) {
            const gpu::Divisor divisor(value);
            // The multiplier's error is largest just below the last multiple.
            const std::uint32_t last = most / value * value;
            const auto any = static_cast<std::uint32_t>(random() & most);
            for (const std::uint32_t dividend : {0U, value - 1, value, any, last - 1, last, most})
                QCOMPARE(divisor.quotient(dividend), dividend / value);
        }
    }

    void encodingMatchesTheToolkit()
    {
#if __has_include(<cuda_fp4.h>)
        const auto ours = [](std::string_view format, float value) {
            return encodeFloat(*findNumberFormat(format)->floating, value);
        };
        for (std::uint32_t code = 0; code <= 0xFFFF; ++code) {
            for (const float value : {decodeBf16(code), decodeF16(code)}) {
                QCOMPARE(ours("e4m3", value), __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3));
                QCOMPARE(ours("e5m2", value), __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E5M2));
                QCOMPARE(ours("e2m1", value), __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest));
            }
        }
#else
        QSKIP("The CUDA Toolkit's cuda_fp8.h and cuda_fp4.h are not here.");
#endif
    }
};

QUANTLOUPE_SUITE(KernelsTest)
#include "kernels_test.moc"
