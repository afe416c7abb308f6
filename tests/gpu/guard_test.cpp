// Faults planted in the kernels must be caught, and nothing that the faulty GPU computed may be kept.

#include "core/analysis/analyze.h"
#include "core/base/error.h"
#include "core/planning/planner.h"
#include "core/scheduling/device_job.h"
#include "core/writing/dequantize.h"
#include "core/writing/quantize.h"
#include "tests/gpu/shim/fake_gpu.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <quantloupe/model.h>

namespace quantloupe::test {
namespace {

using gpu::Kernel;

/// The model's matrices have a width that the conformance run lacks, so a fault can wait for them.
constexpr std::uint32_t layerRows = 8;
constexpr std::uint32_t layerCols = 96;
constexpr std::int64_t layerElements = std::int64_t{layerRows} * layerCols;
constexpr int layerCount = 40;

/// "auto" gives this to a GPU on any CPU, given one thread.
constexpr Workload worthAGpu{Workload::Kind::Analysis, 70'000'000'000, 140'000'000'000, 3};

template <typename Job>
auto onDevice(const char* device, const Job& job)
{
    return runOnDevice({device, "auto", 1}, worthAGpu, {.threads = 1}, job);
}

template <typename T>
T& inArena(const gpu::Launch& launch, std::uint64_t offset, std::size_t index = 0)
{
    return reinterpret_cast<T*>(launch.arena + offset)[index];
}

std::uint32_t widthOfJob(Kernel kernel, const gpu::Launch& launch, std::size_t job)
{
    return kernel == Kernel::Dequantize ? inArena<gpu::DequantizeJob>(launch, launch.jobs, job).cols.value()
                                        : inArena<gpu::TileJob>(launch, launch.jobs, job).cols;
}

/// Makes one sum wrong by 1%, or one code or value wrong in its lowest bit.
void spoilJob(Kernel kernel, const gpu::Launch& launch, std::size_t index)
{
    if (kernel == Kernel::Dequantize) {
        const auto& job = inArena<gpu::DequantizeJob>(launch, launch.jobs, index);
        inArena<std::uint16_t>(launch, job.out, job.elements - 1) ^= 1U;
        return;
    }
    const auto& job = inArena<gpu::TileJob>(launch, launch.jobs, index);
    if (kernel == Kernel::Measure)
        inArena<gpu::BlockErrors>(launch, job.blockErrors).noise *= 1.01;
    else
        inArena<std::uint8_t>(launch, job.codes, (job.rows * job.cols) - 1) ^= 1U;
}

/// The machine's only GPU, for as long as this lives.
struct PlantedGpu {
    PlantedGpu()
    {
        previous = registerGpuProbe([this] {
            return GpuSurvey{{{Device::cuda(0)}}, "", [this](const DeviceFacts&) { return backend; }};
        });
    }
    ~PlantedGpu() { registerGpuProbe(previous); }

    /// Every layer but the first comes out wrong. The guard checks the 1st and the 32nd, so 30 wrong results
    /// are taken before it can know.
    void plantInLaterLayers(Kernel faulty)
    {
        fake.afterKernel = [this, faulty](Kernel kernel, const gpu::Launch& launch) {
            for (std::size_t job = 0; kernel == faulty && job < launch.jobCount; ++job) {
                if (widthOfJob(kernel, launch, job) == layerCols && ++layersSeen > 1)
                    spoilJob(kernel, launch, job);
            }
        };
    }

    void plantEverywhere(Kernel faulty)
    {
        fake.afterKernel = [faulty](Kernel kernel, const gpu::Launch& launch) {
            for (std::size_t job = 0; kernel == faulty && job < launch.jobCount; ++job)
                spoilJob(kernel, launch, job);
        };
    }

    shim::FakeGpu fake;
    std::shared_ptr<const Backend> backend = fake.backend(layerElements); // A layer to a batch.
    GpuProbe previous;
    int layersSeen = 0;
};

/// Linear layers in BF16, or in block FP8.
struct LayeredModel {
    explicit LayeredModel(bool isFp8 = false)
    {
        std::vector<RawTensor> tensors;
        for (int layer = 0; layer < layerCount; ++layer) {
            const std::string name = fmt::format("model.layers.{}.mlp.down_proj.weight", layer);
            if (isFp8) {
                tensors.push_back({name,
                                   "F8_E4M3",
                                   {layerRows, layerCols},
                                   std::string(layerElements, static_cast<char>(layer + 1))});
                tensors.push_back(floatTensor(name + "_scale_inv", {1, 1}, {0.3F}));
            } else {
                tensors.push_back(
                    floatTensor(name, {layerRows, layerCols}, gaussian(layerElements, layer), DType::BF16));
            }
        }
        writeFile(folder / "model/model.safetensors", safetensorsBytes(tensors));
        checkpoint = Checkpoint::open(folder / "model");
    }

    Analysis analyzed(const char* device) const
    {
        return onDevice(device, [&](const Execution& execution) {
            return analyze(*checkpoint, {parseSchemes("int8:channel")}, execution);
        });
    }

    /// Dequantizes an FP8 model and quantizes the other, into about ten shards. Returns the findings.
    std::vector<Finding> write(const std::string& output, const Execution& execution, Part part = {}) const
    {
        const bool isFp8 = checkpoint->tensors.front()->info().quantized;
        const WriteOptions options{
            .output = folder / output, .maxShardBytes = isFp8 ? 7000U : 3500U, .part = part};
        if (isFp8)
            return dequantize(*checkpoint, {options}, execution).written.findings;
        const Assignments assignments = assignSchemes(*checkpoint, {parseScheme("int8:channel")});
        return quantize(*checkpoint, assignments, nullptr, options, execution).analysis.findings;
    }

    std::vector<Finding> write(const std::string& output, const char* device, Part part = {}) const
    {
        return onDevice(device, [&](const Execution& execution) { return write(output, execution, part); });
    }

    /// Stops once a quarter of the work is done. Returns what the user is told.
    QString interruptedWrite(const std::string& output, const char* device) const
    {
        std::stop_source stop;
        const auto onProgress = [&](Progress progress) {
            if (4 * progress.done > progress.total)
                stop.request_stop();
        };
        try {
            write(output, Execution{openBackend({device}), 1, stop.get_token(), onProgress});
        } catch (const WriteCancelled& aftermath) {
            return aftermath.what();
        }
        return "(nothing was kept)";
    }

    bool equalsWhatTheCpuWrites(const std::string& output) const
    {
        const auto contents = [&](const std::string& name) {
            std::map<std::string, std::string> files;
            for (const auto& entry : fs::directory_iterator(folder / name))
                files[entry.path().filename()] = readFile(entry);
            return files;
        };
        if (!exists(folder / "truth"))
            write("truth", "cpu");
        return contents("truth").size() > 5 && contents(output) == contents("truth");
    }

    Scratch folder;
    std::shared_ptr<const Checkpoint> checkpoint;
};

/// The message of each warning that the CPU took over.
QString gpuFailures(const std::vector<Finding>& findings)
{
    QString messages;
    for (const Finding& finding : findings) {
        if (finding.code == FindingCode::GpuFailed && finding.severity == Severity::Warning)
            messages += QString::fromStdString(finding.message);
    }
    return messages;
}

std::vector<double> noisesOf(const Analysis& analysis)
{
    std::vector<double> noises;
    noises.reserve(analysis.tensors.size());
    for (const TensorAnalysis& tensor : analysis.tensors)
        noises.push_back(tensor.results.at(0).errors.noise);
    return noises;
}

} // namespace

class GuardTest : public QObject {
    Q_OBJECT

    static void addWritingKernels()
    {
        QTest::addColumn<Kernel>("kernel");
        QTest::addColumn<QString>("wrong");
        QTest::newRow("quantize") << Kernel::Quantize << "a code is";
        QTest::newRow("dequantize") << Kernel::Dequantize << "a value's bits is";
    }

private slots:
    void aSoundGpuKeepsItsJobs()
    {
        PlantedGpu gpu;
        const LayeredModel model;
        const Analysis analysis = model.analyzed("auto");
        QCOMPARE(analysis.backend, "fake:0");
        QCOMPARE(gpuFailures(analysis.findings), "");

        // Each layer takes two launches, so the conformance run was not repeated.
        const int launches = gpu.fake.calls("launch");
        QCOMPARE(model.analyzed("cuda").backend, "fake:0");
        QCOMPARE(gpu.fake.calls("launch"), launches + (2 * layerCount));

        for (const bool isFp8 : {false, true}) {
            const LayeredModel input(isFp8);
            VERIFY_CONTAINS(input.interruptedWrite("out", "cuda"), "kept");
            QCOMPARE(gpuFailures(input.write("out", "auto")), "");
            QVERIFY(input.equalsWhatTheCpuWrites("out"));
        }
        QCOMPARE(gpu.fake.misuse(), "");
    }

    void theConformanceRunCatchesAFaultInAnyKernel()
    {
        const LayeredModel model;
        for (const Kernel kernel : {Kernel::Measure, Kernel::Quantize, Kernel::Dequantize}) {
            PlantedGpu gpu;
            gpu.plantEverywhere(kernel);
            const Analysis analysis = model.analyzed("auto");
            QVERIFY(analysis.backend.starts_with("cpu/"));
            VERIFY_CONTAINS(gpuFailures(analysis.findings), "fake:0 failed its conformance run");
            QCOMPARE(noisesOf(analysis), noisesOf(model.analyzed("cpu")));

            // It gets no second chance.
            gpu.fake.afterKernel = nullptr;
            VERIFY_CONTAINS(refusal(Error::Kind::Device, [&] { model.analyzed("cuda"); }), "conformance run");
        }
    }

    void aWrongSumInAJobLeavesNoTrace()
    {
        PlantedGpu gpu;
        gpu.plantInLaterLayers(Kernel::Measure);
        const LayeredModel model;
        const Analysis analysis = model.analyzed("auto");
        QCOMPARE(gpu.layersSeen, 32);
        VERIFY_CONTAINS(gpuFailures(analysis.findings), "measuring 8x96 BF16 values: noise is");
        QVERIFY(analysis.backend.starts_with("cpu/"));
        QCOMPARE(noisesOf(analysis), noisesOf(model.analyzed("cpu")));

        // Later jobs, of any kind, do without that GPU.
        const Plan plan = onDevice("auto", [&](const Execution& execution) {
            return Planner::measure(model.checkpoint, {parseSchemes("int8:channel")}, execution)
                ->solve({.limit = 12});
        });
        QCOMPARE(gpuFailures(plan.findings), gpuFailures(analysis.findings));
        QCOMPARE(gpu.layersSeen, 32);
    }

    void theLibraryRefusesANamedGpuThatIsWrong()
    {
        PlantedGpu gpu;
        gpu.plantInLaterLayers(Kernel::Measure);
        const LayeredModel model;
        const AnalysisOptions options{.schemes = {"int8:channel"}, .device = Device::cuda(), .threads = 1};
        VERIFY_CONTAINS(
            refusal(Error::Kind::Device, [&] { Model::open(model.folder / "model").analyze(options); }),
            "fake:0 gave a wrong result");
    }

    void autoWritesEveryShardAgain_data() { addWritingKernels(); }

    void autoWritesEveryShardAgain()
    {
        QFETCH(Kernel, kernel);
        QFETCH(QString, wrong);
        PlantedGpu gpu;
        gpu.plantInLaterLayers(kernel);
        const LayeredModel model(kernel == Kernel::Dequantize);
        VERIFY_CONTAINS(gpuFailures(model.write("out", "auto")), wrong);
        QCOMPARE(gpu.layersSeen, 32);
        QVERIFY(model.equalsWhatTheCpuWrites("out"));

        // Without the guard, the same fault reaches the files.
        model.write("unguarded", Execution{gpu.backend, 1});
        QVERIFY(!model.equalsWhatTheCpuWrites("unguarded"));
    }

    void aNamedGpuLeavesNoShardToResume_data() { addWritingKernels(); }

    void aNamedGpuLeavesNoShardToResume()
    {
        QFETCH(Kernel, kernel);
        QFETCH(QString, wrong);
        PlantedGpu gpu;
        gpu.plantInLaterLayers(kernel);
        const LayeredModel model(kernel == Kernel::Dequantize);
        // This run ends before the fault is found, and keeps wrong shards.
        VERIFY_CONTAINS(model.interruptedWrite("out", "cuda"), "kept");
        const QString message = refusal(Error::Kind::Device, [&] { model.write("out", "cuda"); });
        VERIFY_CONTAINS(message, wrong);
        QVERIFY(!message.contains("kept"));
        QVERIFY(!exists(model.folder / "out") && !exists(model.folder / "out.quantloupe-partial"));

        // What the CPU has finished is not the GPU's fault.
        const QString kept = model.interruptedWrite("out", "cpu");
        VERIFY_CONTAINS(refusal(Error::Kind::Device, [&] { model.write("out", "cuda"); }), kept);
        model.write("out", "cpu");
        QVERIFY(model.equalsWhatTheCpuWrites("out"));
    }

    void aPartFallsBackBesideTheOthers()
    {
        PlantedGpu gpu;
        gpu.plantEverywhere(Kernel::Quantize);
        const LayeredModel model;
        model.write("out", "cpu", {0, 2});
        VERIFY_CONTAINS(gpuFailures(model.write("out", "auto", {1, 2})), "a code is");
        QVERIFY(model.equalsWhatTheCpuWrites("out"));
    }

    void aCudaErrorFallsBackToo()
    {
        PlantedGpu gpu;
        gpu.fake.beforeCall = [](const std::string& call) {
            if (call == "launch")
                throw deviceError("The launch failed.");
        };
        VERIFY_CONTAINS(gpuFailures(LayeredModel().analyzed("auto").findings), "The launch failed.");
    }
};

QUANTLOUPE_SUITE(GuardTest)

} // namespace quantloupe::test

#include "guard_test.moc"
