#include "core/compute/cpu_probe.h"
#include "core/formats/scheme.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QFile>
#include <QRegularExpression>
#include <QScopeGuard>
#include <QTest>

#ifndef _WIN32
#include <sched.h>
#endif

using namespace quantloupe;
using namespace quantloupe::test;

namespace {

using Features = QuantizationHardwareFeatures;

// Intel's registers are from the InstLatx64 collection of CPUID dumps, and Zen 4's from an EPYC under KVM.
// XCR0 is all that leaf 13 offers, as a current Linux sets it.
constexpr X86Registers nehalem{0x0098E3BD, 0xBFEBFBFF};
constexpr X86Registers haswell{0x7FFAFBFF, 0xBFEBFBFF, 0x000027AB, 0, 0, 0, 0x7};
constexpr X86Registers cascadeLake{0x7FFEFBFF, 0xBFEBFBFF, 0xD39FFFFB, 0x00000808, 0xBC000400, 0, 0x2FF};
constexpr X86Registers alderLake{0x7FFAFBBF, 0xBFEBFBFF, 0x239C27EB, 0x98C007AC, 0xFC18C410, 0x400810, 0x207};
constexpr X86Registers sapphireRapids{0x7FFEFBFF, 0xBFEBFBFF, 0xF3BFBFFB, 0xBB417FEE,
                                      0xFFDD4430, 0x1C30,     0x602E7};
constexpr X86Registers zen4{0xFFFA3203, 0x178BFBFD, 0xF1BF07AB, 0x00405FC6, 0x10, 0x20, 0xE7};

CpuProbe savingOnly(X86Registers registers, std::uint32_t xcr0)
{
    registers.xcr0 = xcr0;
    return {.x86 = registers};
}

CpuProbe armProbe(std::uint64_t hwcap, std::uint64_t hwcap2 = 0)
{
    return {.arm = ArmCapabilities{hwcap, hwcap2}};
}

QString presentCapabilities(const DeviceFacts& facts)
{
    QStringList names;
    for (const Capability& capability : facts.capabilities) {
        if (capability.present)
            names << QString::fromStdString(capability.name);
    }
    return names.join(',');
}

QString claimedFeatures(const Features& features)
{
    const std::vector<std::pair<bool, QString>> claims{
        {features.supportsInt8Simd, "int8"},      {features.supportsInt4Packed, "int4"},
        {features.supportsVnni, "vnni"},          {features.supportsDp4a, "dp4a"},
        {features.supportsTensorCores, "matrix"}, {features.supportsMixedPrecision, "mixed"}};
    QStringList names;
    for (const auto& [claimed, name] : claims) {
        if (claimed)
            names << name;
    }
    return names.join(',');
}

QString efficientTypeNames(const DeviceFacts& facts)
{
    QStringList names;
    for (const DType dtype : describeDevice(facts).efficientTypes)
        names << QString::fromStdString(std::string(dtypeName(dtype)));
    return names.join(',');
}

DeviceFacts hopperGpu()
{
    return {Device::cuda(0),
            "H100",
            std::uint64_t{80} << 30,
            {.supportsDp4a = true,
             .maxParallelOps = std::int64_t{132} * 2048,
             .deviceKind = Device::Kind::Cuda,
             .nativeFloats = {DType::F16, DType::BF16, DType::F8E4M3}}};
}

} // namespace

class HardwareTest : public QObject {
    Q_OBJECT

private slots:
    void otherMachines_data()
    {
        QTest::addColumn<CpuProbe>("probe");
        QTest::addColumn<QString>("capabilities");
        QTest::addColumn<QString>("features");
        QTest::addColumn<QString>("types");
        const QString avx2 = "SSE2,SSSE3,F16C,AVX2";
        const QString avx512 = ",AVX-512,AVX-512 VBMI,AVX-512 VNNI,AVX-512 BF16";

        QTest::newRow("Nehalem") << CpuProbe{nehalem} << "SSE2,SSSE3" << "int8,int4" << "F32,I8,I4";
        QTest::newRow("Haswell") << CpuProbe{haswell} << avx2 << "int8,int4,mixed" << "F32,F16,I8,I4";
        QTest::newRow("Cascade Lake") << CpuProbe{cascadeLake} << avx2 + ",AVX-512,AVX-512 VNNI"
                                      << "int8,int4,vnni,mixed" << "F32,F16,I8,I4";
        QTest::newRow("Alder Lake") << CpuProbe{alderLake} << avx2 + ",AVX-VNNI" << "int8,int4,vnni,mixed"
                                    << "F32,F16,I8,I4";
        QTest::newRow("Sapphire Rapids")
            << CpuProbe{sapphireRapids} << avx2 + ",AVX-VNNI" + avx512 + ",AMX INT8,AMX BF16"
            << "int8,int4,vnni,matrix,mixed" << "F32,BF16,F16,I8,I4";
        QTest::newRow("Sapphire Rapids, kernel without AMX")
            << savingOnly(sapphireRapids, 0x2E7) << avx2 + ",AVX-VNNI" + avx512 << "int8,int4,vnni,mixed"
            << "F32,BF16,F16,I8,I4";
        QTest::newRow("Zen 4") << CpuProbe{zen4} << avx2 + avx512 << "int8,int4,vnni,mixed"
                               << "F32,BF16,F16,I8,I4";
        QTest::newRow("Zen 4, AVX-512 masked")
            << savingOnly(zen4, 0x7) << avx2 << "int8,int4,mixed" << "F32,F16,I8,I4";
        QTest::newRow("Zen 4, AVX masked")
            << savingOnly(zen4, 0x3) << "SSE2,SSSE3" << "int8,int4" << "F32,I8,I4";
        QTest::newRow("Cortex-A72") << armProbe(0x887) << "NEON" << "int8,int4,mixed" << "F32,F16,I8,I4";
        QTest::newRow("Graviton2") << armProbe(0x10119FFF) << "NEON,FP16,DotProd" << "int8,int4,vnni,mixed"
                                   << "F32,F16,I8,I4";
        QTest::newRow("Graviton3") << armProbe(0xDFFFFFFF, 0x1F201) << "NEON,FP16,DotProd,I8MM,BF16,SVE"
                                   << "int8,int4,vnni,mixed" << "F32,BF16,F16,I8,I4";
        QTest::newRow("Neoverse V2") << armProbe(0xEFFFFFFF, 0x3F3FF)
                                     << "NEON,FP16,DotProd,I8MM,BF16,SVE,SVE2"
                                     << "int8,int4,vnni,mixed" << "F32,BF16,F16,I8,I4";
        QTest::newRow("another architecture") << CpuProbe{} << "" << "" << "F32";
    }

    void otherMachines()
    {
        QFETCH(CpuProbe, probe);
        const DeviceFacts facts = cpuFacts(probe);
        QTEST(presentCapabilities(facts), "capabilities");
        QTEST(claimedFeatures(facts.features), "features");
        QTEST(efficientTypeNames(facts), "types");
        QVERIFY(!facts.name.empty());
    }

    void theDefaultClaimsNothing()
    {
        const Features features;
        QCOMPARE(claimedFeatures(features), "");
        QCOMPARE(features.maxParallelOps, 1);
        QCOMPARE(features.optimalBlockSize(), 65536);
        QVERIFY(features == cpuFacts({}).features);
    }

    void parallelismIsWhatTheProcessMayUse()
    {
        const auto threads = [](int allowed, double quota) {
            return cpuFacts({.allowedCpus = allowed, .quotaCpus = quota}).features.maxParallelOps;
        };
        QCOMPARE(threads(128, 0), 128);
        QCOMPARE(threads(128, 2.5), 3);
        QCOMPARE(threads(128, 0.1), 1);
        QCOMPARE(threads(4, 16), 4);
    }

    void blocksFitAThreadsShareOfTheCache()
    {
        const auto block = [](std::int64_t kibibytes, int sharers) {
            return cpuFacts({.level2Bytes = kibibytes * 1024, .level2Sharers = sharers})
                .features.optimalBlockSize();
        };
        QCOMPARE(block(1024, 1), 262144);
        QCOMPARE(block(1024, 2), 131072);
        QCOMPARE(block(1280, 2), 131072);
        QCOMPARE(block(256, 2), 65536);
        QCOMPARE(block(65536, 1), 1048576);
        QCOMPARE(hopperGpu().features.optimalBlockSize(), 16777216);
    }

    void rankingsHoldValidSchemes()
    {
        const auto scalar = Features().performanceRanking();
        const auto vector = cpuFacts({haswell}).features.performanceRanking();
        QVERIFY(std::ranges::is_permutation(scalar, vector));
        for (const std::string& scheme : vector)
            QCOMPARE(parseScheme(scheme).text, scheme);
        for (const Preset& preset : presets()) {
            QVERIFY2(std::ranges::count(vector, preset.name) == (preset.blocks == nullptr ? 1 : 0),
                     std::string(preset.name).c_str());
        }
        // Small groups cost vector code more than they cost scalar code.
        QVERIFY(std::ranges::find(vector, "fp8") < std::ranges::find(vector, "q8_0"));
        QVERIFY(std::ranges::find(scalar, "q8_0") < std::ranges::find(scalar, "fp8"));
    }

    void theProbeAgreesWithTheKernel()
    {
        QFile file("/proc/cpuinfo");
        const QString text = file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
        const QStringList flags =
            QRegularExpression("(?:flags|Features)\\s*: (.*)").match(text).captured(1).split(' ');
        const DeviceFacts facts = cpuFacts(probeCpu());
        if (flags.size() < 2 || facts.capabilities.empty())
            QSKIP("This system lists no CPU flags that the probe knows.");

        const std::map<std::string, QString> renamed{{"AVX-VNNI", "avx_vnni"},
                                                     {"AVX-512", "avx512bw"},
                                                     {"AVX-512 VBMI", "avx512vbmi"},
                                                     {"AVX-512 VNNI", "avx512_vnni"},
                                                     {"AVX-512 BF16", "avx512_bf16"},
                                                     {"AMX INT8", "amx_int8"},
                                                     {"AMX BF16", "amx_bf16"},
                                                     {"NEON", "asimd"},
                                                     {"FP16", "asimdhp"},
                                                     {"DotProd", "asimddp"}};
        for (const auto& [name, gives, present] : facts.capabilities) {
            const QString flag = renamed.contains(name) ? renamed.at(name) : QString(name.c_str()).toLower();
            // An old kernel has no names for new instructions, so only the flags that it lists are binding.
            QVERIFY2(present || !flags.contains(flag), name.c_str());
        }
        if (text.contains("model name") && probeCpu().x86)
            VERIFY_CONTAINS(text, facts.name.c_str());
        QVERIFY(facts.memoryBytes > 0);
    }

    void theProbeHonoursAffinity()
    {
#ifdef _WIN32
        QSKIP("It sets the affinity as Linux does.");
#else
        cpu_set_t before;
        QCOMPARE(sched_getaffinity(0, sizeof before, &before), 0);
        const auto restore = qScopeGuard([&] { sched_setaffinity(0, sizeof before, &before); });
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        QCOMPARE(sched_setaffinity(0, sizeof one, &one), 0);
        QCOMPARE(probeCpu().allowedCpus, 1);
#endif
    }

    void withoutCudaOnlyTheCpuIsThere()
    {
        const HardwareDescription hardware = describeHardware();
        QCOMPARE(hardware.devices.size(), 1U);
        QVERIFY(hardware.devices[0].features == Features::detectForDevice(Device::cpu()));
        VERIFY_CONTAINS(hardware.whyNoGpu.c_str(), "no CUDA support");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [] { Features::detectForDevice(Device::cuda()); }),
                        "no CUDA support");
    }

    void aGpuLibraryAddsItsDevices()
    {
        int surveys = 0;
        const GpuProbe previous = registerGpuProbe([&] {
            ++surveys;
            return GpuSurvey{{hopperGpu()}};
        });
        const auto restore = qScopeGuard([&] { registerGpuProbe(previous); });

        QVERIFY(!Features::detectForDevice(Device::cpu()).supportsDp4a);
        QCOMPARE(surveys, 0);
        QVERIFY(Features::detectForDevice(Device::cuda(0)).supportsDp4a);
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [] { Features::detectForDevice(Device::cuda(1)); }),
                        "no cuda:1");
        const HardwareDescription hardware = describeHardware();
        QCOMPARE(hardware.devices.size(), 2U);
        QCOMPARE(efficientTypeNames(hardware.devices[1]), "F32,BF16,F16,F8_E4M3");
        VERIFY_CONTAINS(hardware.devices[1].blockSizeReason.c_str(), "270,336");
        QVERIFY(hardware.whyNoGpu.empty());
    }
};

QUANTLOUPE_SUITE(HardwareTest)
#include "hardware_test.moc"
