// `--device`: the estimate behind auto, and which backend openBackend() then gives.

#include "app/cli/part_option.h"
#include "core/analysis/workload.h"
#include "core/base/error.h"
#include "core/compute/backends.h"
#include "core/writing/dequantize.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <quantloupe/fp8_block_dequant.h>

namespace quantloupe::test {
namespace {

DeviceFacts cpuWith(const char* instructions, std::int64_t cores)
{
    return {.features = {.supportsInt4Packed = true, .maxParallelOps = cores},
            .capabilities = {{instructions, "", true}}};
}

Workload bf16Analysis(double weights, std::size_t schemes)
{
    const auto elements = static_cast<std::uint64_t>(weights);
    return {Workload::Kind::Analysis, elements, 2 * elements, schemes};
}

/// A CPU backend that tells by its name that it stands for a GPU.
class NamedAsGpu final : public Backend {
public:
    std::string name() const override { return "gpu"; }
    std::int64_t batchElements() const override { return m_cpu->batchElements(); }
    const HostCodec& hostCodec() const override { return m_cpu->hostCodec(); }
    std::unique_ptr<Worker> createWorker() const override { return m_cpu->createWorker(); }

private:
    std::shared_ptr<const Backend> m_cpu = openBackend({"cpu"});
};

/// Two GPUs, which note what is asked of them.
struct RegisteredGpus {
    RegisteredGpus()
    {
        previous = registerGpuProbe([this] {
            log << "survey";
            return GpuSurvey{{{Device::cuda(0)}, {Device::cuda(1)}}, "", [this](const DeviceFacts& gpu) {
                                 log << QString::fromStdString(deviceText(gpu.device));
                                 if (gpu.device.index < busy)
                                     throw deviceError("It is busy.");
                                 return backend;
                             }};
        });
    }
    ~RegisteredGpus() { registerGpuProbe(previous); }

    GpuProbe previous;
    std::shared_ptr<const Backend> backend = std::make_shared<NamedAsGpu>();
    int busy = 0; ///< How many of them do not open.
    QStringList log;
};

/// A GPU wins this on any CPU, given one thread.
constexpr Workload hugeAnalysis{Workload::Kind::Analysis, 70'000'000'000, 140'000'000'000, 3};

} // namespace

class DeviceChoiceTest : public QObject {
    Q_OBJECT

private slots:
    void theEstimateCountsStartUp()
    {
        const DeviceFacts laptop = cpuWith("AVX2", 8);
        QVERIFY(!estimateTime({}, laptop, 0).favoursGpu());
        QVERIFY(!estimateTime(bf16Analysis(124e6, 3), laptop, 0).favoursGpu());
        // 8e9 * (3 * 0.8 + 2 * 0.1) ns / 8, against a second and 16 GB at 20 GB/s.
        const TimeEstimate large = estimateTime(bf16Analysis(8e9, 3), laptop, 0);
        QCOMPARE(large.cpuSeconds, 2.6);
        QCOMPARE(large.gpuSeconds, 1.8);
    }

    void theEstimateFollowsTheCpuAndTheJob()
    {
        const auto onGpu = [](const Workload& workload, const DeviceFacts& cpu, int threads = 0) {
            return estimateTime(workload, cpu, threads).favoursGpu();
        };
        // Many cores outrun the host link, at any size.
        QVERIFY(!onGpu(bf16Analysis(700e9, 3), cpuWith("AVX-512", 64)));
        QVERIFY(onGpu(bf16Analysis(700e9, 3), cpuWith("AVX-512", 64), 4));
        QVERIFY(onGpu(bf16Analysis(8e9, 3), cpuWith("AVX2", 8), 1024));

        QVERIFY(!onGpu(bf16Analysis(12e9, 1), cpuWith("AVX2", 8)));
        QVERIFY(onGpu(bf16Analysis(12e9, 1), cpuWith("NEON", 8)));
        QVERIFY(
            !onGpu({Workload::Kind::Dequantization, 700'000'000'000, 2'100'000'000'000}, cpuWith("AVX2", 8)));
        QVERIFY(
            onGpu({Workload::Kind::Dequantization, 700'000'000'000, 2'100'000'000'000}, cpuWith("AVX2", 1)));
    }

    void workloadsCountWhatAGpuWouldTake()
    {
        const Scratch folder;
        writeFile(folder / "model.safetensors",
                  safetensorsBytes({floatTensor("half.weight", {4, 8}, gaussian(32, 1), DType::BF16),
                                    floatTensor("half.bias", {4}, gaussian(4, 2)),
                                    {"fp8.weight", "F8_E4M3", {2, 5}, std::string(10, '\0')},
                                    floatTensor("fp8.weight_scale_inv", {1, 1}, {1})}));
        const auto model = Checkpoint::open(folder / "model.safetensors");
        const auto sizes = [&](const auto& request) {
            const Workload workload = workloadOf(*model, request);
            return QList<quint64>{workload.elements, workload.linkBytes, workload.schemes};
        };
        using Sizes = QList<quint64>;
        QCOMPARE(sizes(AnalysisRequest{parseSchemes("fp8,nf4")}), (Sizes{42, 104, 2}));
        QCOMPARE(sizes(AnalysisRequest{parseSchemes("fp8"), {.exclude = {"fp8.*"}}}), (Sizes{32, 64, 1}));
        QCOMPARE(sizes(DequantizeRequest{}), (Sizes{10, 30, 0}));
        QCOMPARE(sizes(DequantizeRequest{.dtype = DType::F32}), (Sizes{10, 50, 0}));
        QCOMPARE(sizes(DequantizeRequest{{.dryRun = true}}), (Sizes{0, 0, 0}));
    }

    void theCpuStartsNoDriver()
    {
        const RegisteredGpus gpus;
        openBackend();
        openBackend({.threads = 1}, bf16Analysis(1e6, 3));
        openBackend({"cpu", "auto", 1}, hugeAnalysis);
        QCOMPARE(openBackend({"auto", "scalar", 1}, hugeAnalysis)->name(), "cpu/scalar");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [] { openBackend({"cuda", "scalar"}); }), "for the CPU");
        QCOMPARE(gpus.log, QStringList());
    }

    void autoTakesTheFirstGpuThatOpens()
    {
        RegisteredGpus gpus;
        QCOMPARE(openBackend({"Auto", " AUTO", 1}, hugeAnalysis)->name(), "gpu");
        gpus.busy = 1;
        QCOMPARE(openBackend({.threads = 1}, hugeAnalysis)->name(), "gpu");
        QCOMPARE(gpus.log.join(' '), "survey cuda:0 survey cuda:0 cuda:1");
        gpus.busy = 2;
        const auto fallback = openBackend({.threads = 1}, hugeAnalysis);
        QVERIFY(fallback->name().starts_with("cpu/"));
    }

    void ranksTakeTheGpusInTurn()
    {
        RegisteredGpus gpus;
        const auto taken = [&](const char* device, int rank) {
            openBackend({device, "auto", 1, rank}, hugeAnalysis);
            return gpus.log.back();
        };
        for (const char* device : {"auto", "cuda"})
            QCOMPARE((QStringList{taken(device, 0), taken(device, 1), taken(device, 2)}),
                     (QStringList{"cuda:0", "cuda:1", "cuda:0"}));
        QCOMPARE(taken("cuda:0", 1), "cuda:0");
        gpus.busy = 1;
        QCOMPARE(taken("auto", 2), "cuda:1");
    }

    void theLauncherGivesTheLocalRank()
    {
        const auto rankWith = [](const QByteArray& assignments) {
            const QByteArrayList variables = assignments.split(' ');
            for (const QByteArray& variable : variables)
                qputenv(variable.split('=').front().constData(), variable.split('=').back());
            const int rank = cli::localRank({5, 8});
            for (const QByteArray& variable : variables)
                qunsetenv(variable.split('=').front().constData());
            return rank;
        };
        if (qEnvironmentVariableIsSet("SLURM_JOB_ID"))
            QSKIP("Slurm's own variables would mix with the test's.");
        QCOMPARE(cli::localRank({5, 8}), 5);
        QCOMPARE(
            rankWith(
                "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=2 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0"),
            2);
        QCOMPARE(rankWith("PMI_SIZE=8 MPI_LOCALRANKID=3"), 3);
        QCOMPARE(rankWith("SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1"), 1);
        // Parts that one script or shell starts all inherit its rank.
        QCOMPARE(rankWith("SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_LOCALID=0"), 5);
        QCOMPARE(rankWith("SLURM_STEP_NUM_TASKS=1 SLURM_LOCALID=0"), 5);
        QCOMPARE(rankWith("PMI_SIZE=8 MPI_LOCALRANKID=x"), 5);
    }

    void aNamedGpuIsUsedOrRefused()
    {
        RegisteredGpus gpus;
        gpus.busy = 1;
        QCOMPARE(openBackend({"cuda:1"})->name(), "gpu");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [] { openBackend({"cuda"}); }), "busy");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [] { openBackend({"cuda:2"}); }), "no cuda:2");

        const std::array code{std::byte{0x40}}; // 2 in E4M3.
        const std::array scale{1.5F};
        const auto dequantOn = [&](Device device) {
            return Fp8BlockDequant::dequant({DType::F8E4M3, {1, 1}, code},
                                            {DType::F32, {}, std::as_bytes(std::span(scale))}, DType::BF16,
                                            device);
        };
        QCOMPARE(dequantOn(Device::cuda(1)).bytes, (std::vector{std::byte{0x40}, std::byte{0x40}}));
        QCOMPARE(gpus.log.back(), "cuda:1");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [&] { dequantOn(Device::cuda(0)); }), "busy");
    }
};

QUANTLOUPE_SUITE(DeviceChoiceTest)

} // namespace quantloupe::test

#include "device_choice_test.moc"
