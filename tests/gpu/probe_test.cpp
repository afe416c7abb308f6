// What CUDA's answers mean, on the figures of real GPUs. It needs no toolkit.

#include "gpu/cuda/probe.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

using gpu::CudaProbe;
using gpu::GpuProperties;

class ProbeTest : public QObject {
    Q_OBJECT

private slots:
    void gpus_data()
    {
        QTest::addColumn<GpuProperties>("properties");
        QTest::addColumn<qint64>("threads");
        QTest::addColumn<QString>("units");
        QTest::addColumn<QString>("types");
        const auto add = [](const GpuProperties& gpu, qint64 threads, const char* units, const char* types) {
            QTest::newRow(gpu.name.c_str()) << gpu << threads << units << types;
        };
        constexpr std::uint64_t gib = 1 << 30;
        const char* const withFp8 = "F32 BF16 F16 F8_E4M3 F8_E5M2 I8 I4";
        const char* const withFp4 = "F32 BF16 F16 F8_E4M3 F8_E5M2 I8 F4 I4";
        add({"Tesla P100-PCIE-16GB", 60, 16 * gib, 56, 2048}, 114'688, "", "F32 F16");
        add({"Tesla P40", 61, 24 * gib, 30, 2048}, 61'440, "DP4A", "F32 F16 I8 I4");
        add({"Tesla V100-SXM2-32GB", 70, 32 * gib, 80, 2048}, 163'840, "DP4A FP16", "F32 F16 I8 I4");
        add({"Tesla T4", 75, 15 * gib, 40, 1024}, 40'960, "DP4A FP16 INT8", "F32 F16 I8 I4");
        add({"NVIDIA GeForce GTX 1660 Ti", 75, 6 * gib, 24, 1024}, 24'576, "DP4A", "F32 F16 I8 I4");
        add({"NVIDIA T400", 75, 2 * gib, 6, 1024}, 6'144, "DP4A", "F32 F16 I8 I4");
        add({"NVIDIA A100-SXM4-80GB", 80, 80 * gib, 108, 2048}, 221'184, "DP4A FP16 INT8 BF16",
            "F32 BF16 F16 I8 I4");
        add({"NVIDIA A10", 86, 24 * gib, 72, 1536}, 110'592, "DP4A FP16 INT8 BF16", "F32 BF16 F16 I8 I4");
        add({"NVIDIA L40", 89, 45 * gib, 142, 1536}, 218'112, "DP4A FP16 INT8 BF16 FP8", withFp8);
        add({"NVIDIA H100 80GB HBM3", 90, 80 * gib, 132, 2048}, 270'336, "DP4A FP16 INT8 BF16 FP8", withFp8);
        add({"NVIDIA B200", 100, 180 * gib, 148, 2048}, 303'104, "DP4A FP16 INT8 BF16 FP8 FP4", withFp4);
        add({"NVIDIA GeForce RTX 5090", 120, 32 * gib, 170, 1536}, 261'120, "DP4A FP16 INT8 BF16 FP8 FP4",
            withFp4);
    }

    void gpus()
    {
        QFETCH(GpuProperties, properties);
        const DeviceDescription device = describeDevice(gpu::gpuFacts(0, properties));
        QStringList units;
        for (const Capability& capability : device.capabilities) {
            if (capability.present)
                units << QString::fromStdString(capability.name).section(' ', 0, 0);
        }
        QStringList types;
        for (const DType type : device.efficientTypes)
            types << QString::fromStdString(std::string(dtypeName(type)));
        QTEST(units.join(' '), "units");
        QTEST(types.join(' '), "types");
        QTEST(qint64{device.features.maxParallelOps}, "threads");
        QCOMPARE(device.features.supportsDp4a, units.contains("DP4A"));
        QCOMPARE(device.features.supportsTensorCores, units.contains("FP16"));
        QVERIFY(!device.features.supportsVnni);
        QCOMPARE(device.memoryBytes, properties.memoryBytes);
    }

    void devicesAreNumberedInOrder()
    {
        const GpuSurvey survey =
            gpu::gpuSurvey({.toolkitVersion = 13000, .devices = {{"L40", 89}, {"T4", 75}}});
        QVERIFY(survey.whyNone.empty());
        QCOMPARE(survey.find(Device::cuda(1)).name, "T4");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [&] { survey.find(Device::cuda(2)); }), "has 2 GPUs");
    }

    void whatIsMissingIsNamed()
    {
        using enum CudaProbe::Failure;
        const auto why = [](const CudaProbe& probe) {
            return QString::fromStdString(gpu::gpuSurvey(probe).whyNone);
        };
        VERIFY_CONTAINS(why({}), "without the CUDA Toolkit");
        VERIFY_CONTAINS(why({13000, 0, Driver}), "No NVIDIA driver");
        VERIFY_CONTAINS(why({13000, 12080, Driver}), "too old: it runs CUDA 12.8, and this build uses 13.0");
        VERIFY_CONTAINS(why({13000, 13000, Other, "its own words"}), "CUDA cannot start: its own words.");
        VERIFY_CONTAINS(why({13000, 13000}), "finds no CUDA device.");
        VERIFY_CONTAINS(why({13000, 13000, None, "", ""}), "CUDA_VISIBLE_DEVICES is \"\"");
    }
};

QUANTLOUPE_SUITE(ProbeTest)

} // namespace quantloupe::test

#include "probe_test.moc"
