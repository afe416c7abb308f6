#include "core/analysis/analyze.h"
#include "core/base/error.h"
#include "core/compute/backends.h"
#include "core/maps/quantize_window.h"
#include "core/writing/dequantize.h"
#include "core/writing/quantize.h"
#include "tests/gpu/shim/fake_gpu.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <atomic>
#include <cmath>
#include <condition_variable>

using namespace quantloupe;

namespace {

using Numbers = std::vector<double>;

/// A checkpoint in a folder of its own.
struct ScratchModel {
    test::Scratch folder;
    std::shared_ptr<const Checkpoint> checkpoint;

    explicit ScratchModel(const std::vector<test::RawTensor>& tensors)
    {
        test::writeFile(folder / "model.safetensors", test::safetensorsBytes(tensors));
        test::writeFile(
            folder / "config.json",
            R"({"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}})");
        checkpoint = Checkpoint::open(folder.path());
    }

    /// Every number of the analysis.
    Numbers analyzed(const Execution& execution, std::string_view schemes = "fp8") const
    {
        Numbers numbers;
        const auto add = [&](auto... values) { (numbers.push_back(static_cast<double>(values)), ...); };
        for (const TensorAnalysis& tensor :
             analyze(*checkpoint, {parseSchemes(schemes)}, execution).tensors) {
            const ValueStats& values = tensor.values;
            add(values.finite, values.nonfinite, values.min, values.max, values.sumSquares);
            for (const SchemeResult& result : tensor.results) {
                const ErrorStats& errors = result.errors;
                add(errors.count, errors.flushed, errors.nonfiniteDecoded, errors.signal, errors.noise,
                    errors.product, errors.decodedEnergy, errors.maxAbsError, errors.octaves.top);
                numbers.insert(numbers.end(), errors.octaves.counts.begin(), errors.octaves.counts.end());
            }
        }
        return numbers;
    }

    std::string dequantized(const Execution& execution, DType dtype = DType::BF16) const
    {
        const test::Scratch output;
        dequantize(*checkpoint, {{output / "out"}, dtype}, execution);
        return test::readFile(output / "out/model.safetensors");
    }

    /// The file, and the numbers of its error.
    std::pair<std::string, Numbers> quantized(const Execution& execution, std::string_view scheme) const
    {
        const test::Scratch output;
        const Assignments assignments = assignSchemes(*checkpoint, {parseScheme(scheme)});
        const ErrorStats errors = quantize(*checkpoint, assignments, nullptr, {output / "out"}, execution)
                                      .analysis.totals()[0]
                                      .errors;
        return {test::readFile(output / "out/model.safetensors"),
                {static_cast<double>(errors.count), errors.signal, errors.noise, errors.maxAbsError}};
    }
};

test::RawTensor drawnMatrix(const std::string& name, Extent extent, DType dtype, unsigned seed)
{
    return test::floatTensor(name, {extent.rows, extent.cols}, test::gaussian(extent.area(), seed), dtype);
}

/// Of 4,096 elements or a few less.
std::vector<test::RawTensor> smallMatrices(int count)
{
    std::vector<test::RawTensor> tensors;
    tensors.reserve(count);
    for (int i = 0; i < count; ++i)
        tensors.push_back(drawnMatrix("w" + std::to_string(i), {64, 64 - (i % 3)}, DType::BF16, i));
    return tensors;
}

/// Block FP8, with a plain tensor after each.
std::vector<test::RawTensor> fp8Matrices(const std::vector<Extent>& extents)
{
    std::vector<test::RawTensor> tensors;
    for (const Extent extent : extents) {
        const std::string name = "p" + std::to_string(tensors.size());
        std::string codes(extent.area(), 0);
        for (std::size_t i = 0; i < codes.size(); ++i)
            codes[i] = static_cast<char>((i % 127) + (i % 3 == 0 ? 128 : 0));
        const Extent grid = extent.inTiles({128, 128});
        tensors.push_back({name + ".weight", "F8_E4M3", {extent.rows, extent.cols}, codes});
        tensors.push_back(drawnMatrix(name + ".weight_scale_inv", grid, DType::F32, 1));
        tensors.push_back(test::floatTensor(name + ".bias", {3}, {1, 2, 3}));
    }
    return tensors;
}

/// Whole numbers must be equal, and sums close.
bool agree(const Numbers& found, const Numbers& expected)
{
    return !expected.empty() && std::ranges::equal(found, expected, [](double a, double b) {
        const bool areWhole = a == std::round(a) && b == std::round(b);
        return a == b || (!areWhole && std::abs(a - b) <= 1e-5 * std::abs(b));
    });
}

Execution onCpu()
{
    return {openBackend({"cpu", "scalar"}), 1};
}

} // namespace

class PipelineTest : public QObject {
    Q_OBJECT

    const ScratchModel m_small{smallMatrices(24)};
    /// Three panels, each of many blocks.
    const ScratchModel m_large{{drawnMatrix("w", {1100, 515}, DType::BF16, 1)}};

    static void failOnce(shim::FakeGpu& gpu, int failingCall)
    {
        gpu.beforeCall = [left = std::make_shared<std::atomic<int>>(failingCall)](const std::string& call) {
            if ((*left)-- == 0)
                throw deviceError("{} failed.", call);
        };
    }

    /// Fails each of a job's calls in turn. `job` says whether its result is right.
    static void failEveryCall(const std::function<bool(const std::shared_ptr<const Backend>&)>& job,
                              const QString& expectedCalls)
    {
        QStringList failed;
        for (int call = 0;; ++call) {
            shim::FakeGpu gpu(8 << 20);
            auto backend = gpu.backend();
            failOnce(gpu, call);
            const QString message = test::refusal(Error::Kind::Device, [&] { job(backend); });
            if (message == "(no error)")
                break;
            VERIFY_CONTAINS(message, " failed.");
            failed << message.section(' ', 0, 0);
            QVERIFY2(job(backend), qPrintable(message));
            backend.reset();
            QCOMPARE(gpu.misuse().c_str(), "");
            QCOMPARE(gpu.liveObjects(), 0U);
        }
        failed.sort();
        failed.removeDuplicates();
        QCOMPARE(failed.join(' '), expectedCalls);
    }

private slots:
    void analysisMatchesTheCpuWithAnyThreadsAndBatches()
    {
        constexpr std::string_view schemes = "fp8,int8:tensor:asym,nvfp4,nf4";
        shim::FakeGpu gpu;
        const Numbers found = m_large.analyzed({gpu.backend(), 1}, schemes);
        QVERIFY(agree(found, m_large.analyzed(onCpu(), schemes)));
        QVERIFY(m_large.analyzed({gpu.backend(1000), 3}, schemes) == found);
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void windowsMatchTheCpu_data()
    {
        QTest::addColumn<QString>("scheme");
        for (const char* scheme : {"fp8", "int8:tensor:asym", "e5m2:unscaled", "nf4", "int4:channel"})
            QTest::newRow(scheme) << scheme;
    }

    void windowsMatchTheCpu()
    {
        QFETCH(QString, scheme);
        // The scales and codes, and then the sums, by where each piece starts.
        using Pieces = std::map<std::pair<std::int64_t, std::int64_t>, std::pair<Numbers, Numbers>>;
        const auto quantized = [&](const Execution& execution) {
            Pieces pieces;
            std::mutex mutex;
            quantizeWindow(*m_large.checkpoint->tensors[0], parseScheme(scheme.toStdString()),
                           {{0, 450, 131, 130, 301}, true, true}, execution,
                           [&](const QuantizedPiece& piece) {
                               const std::scoped_lock lock(mutex);
                               auto& [exact, sums] = pieces[{piece.rect.row, piece.rect.col}];
                               exact.assign(piece.codes.begin(), piece.codes.end());
                               for (const TileScale& scale : piece.scales)
                                   exact.insert(exact.end(), {scale.scale, scale.zero});
                               for (const TileError& error : piece.tileErrors)
                                   sums.insert(sums.end(), {error.signal, error.noise});
                           });
            return pieces;
        };
        shim::FakeGpu gpu;
        const Pieces found = quantized({gpu.backend(), 2});
        const Pieces expected = quantized(onCpu());
        QVERIFY(!expected.empty() && found.size() == expected.size());
        for (const auto& [corner, piece] : expected) {
            QVERIFY(found.at(corner).first == piece.first);
            QVERIFY(agree(found.at(corner).second, piece.second));
        }
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void dequantizedFilesAreTheCpus()
    {
        const ScratchModel model(fp8Matrices({{2100, 520}, {1, 3}, {130, 257}, {128, 256}}));
        shim::FakeGpu gpu;
        for (const DType dtype : {DType::BF16, DType::F16, DType::F32})
            QVERIFY(model.dequantized({gpu.backend(), 2}, dtype) == model.dequantized(onCpu(), dtype));
        QVERIFY(gpu.calls("launch") >= 6);
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void quantizedFilesAreTheCpus()
    {
        const ScratchModel model({drawnMatrix("l.0.gate_proj.weight", {130, 160}, DType::BF16, 1),
                                  drawnMatrix("l.0.up_proj.weight", {9, 160}, DType::F16, 2),
                                  drawnMatrix("l.0.down_proj.weight", {17, 32}, DType::F32, 3)});
        shim::FakeGpu gpu;
        for (const char* scheme : {"fp8", "e4m3:tensor", "int8:channel", "int4:group32:asym", "nvfp4"}) {
            const int launches = gpu.calls("launch");
            const auto [file, errors] = model.quantized({gpu.backend(), 2}, scheme);
            const auto [cpuFile, cpuErrors] = model.quantized(onCpu(), scheme);
            QVERIFY2(file == cpuFile && agree(errors, cpuErrors), scheme);
            QVERIFY(gpu.calls("launch") > launches);
        }
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void smallTensorsShareALaunch()
    {
        const ScratchModel model(smallMatrices(100));
        shim::FakeGpu gpu;
        QVERIFY(agree(model.analyzed({gpu.backend(), 4}, "fp8,int8:channel"),
                      model.analyzed(onCpu(), "fp8,int8:channel")));
        QCOMPARE(gpu.calls("launch"), 2); // The values, and the errors.
        QCOMPARE(gpu.calls("upload"), 2); // The panels, and the jobs.
        QCOMPARE(gpu.calls("download"), 1);
    }

    void laterBatchesOvertakeOneThatIsHeldUp()
    {
        shim::FakeGpu gpu;
        const Numbers inOrder = m_small.analyzed({gpu.backend(), 1});
        std::mutex mutex;
        std::condition_variable changed;
        int finishes = 0;
        bool wasOvertaken = false;
        gpu.beforeCall = [&](const std::string& call) {
            if (call != "finish")
                return;
            std::unique_lock lock(mutex);
            if (++finishes == 1)
                wasOvertaken = changed.wait_for(lock, std::chrono::seconds(60), [&] { return finishes > 4; });
            changed.notify_all();
        };
        QVERIFY(m_small.analyzed({gpu.backend(4096), 2}) == inOrder);
        QVERIFY(wasOvertaken);
    }

    void buffersServeTheNextJob()
    {
        shim::FakeGpu gpu;
        const auto backend = gpu.backend();
        QVERIFY(m_small.analyzed({backend, 1}) == m_small.analyzed({backend, 1}));
        QCOMPARE(gpu.calls("createQueue"), 1);
        QCOMPARE(gpu.calls("allocateDevice"), 1);
        QCOMPARE(gpu.calls("allocatePinned"), 2);
    }

    void littleMemoryMeansSmallerBatches()
    {
        shim::FakeGpu roomy;
        const Numbers expected = m_small.analyzed({roomy.backend(), 1});

        shim::FakeGpu smallFromTheStart(64 << 10);
        QVERIFY(m_small.analyzed({smallFromTheStart.backend(), 4}) == expected);
        QCOMPARE(smallFromTheStart.calls("finish"), 24);

        shim::FakeGpu shrunk;
        const auto backend = shrunk.backend();
        shrunk.setCapacity(64 << 10);
        QVERIFY(m_small.analyzed({backend, 1}) == expected);
        QCOMPARE(shrunk.calls("finish"), 4);
        QCOMPARE(shrunk.misuse().c_str(), "");
    }

    void workersTakeTurnsWhereOnlyOnePanelFits()
    {
        shim::FakeGpu roomy;
        shim::FakeGpu gpu(12 << 10);
        QVERIFY(m_small.analyzed({gpu.backend(), 6}) == m_small.analyzed({roomy.backend(), 1}));
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void tooLittleMemoryIsAClearError()
    {
        shim::FakeGpu gpu(4096);
        const auto backend = gpu.backend();
        const auto refusal = [&] {
            return test::refusal(Error::Kind::Device, [&] { m_small.analyzed({backend, 2}); });
        };
        gpu.refusesToPin = true;
        VERIFY_CONTAINS(refusal(), "Cannot pin");
        gpu.refusesToPin = false;
        VERIFY_CONTAINS(refusal(), "fake:0 has too little free memory: one panel needs");
        gpu.setCapacity(1 << 20);
        QVERIFY(agree(m_small.analyzed({backend, 2}), m_small.analyzed(onCpu())));
    }

    void cancellingStopsAfterTheBatchesUnderWay()
    {
        shim::FakeGpu gpu;
        auto backend = gpu.backend(4096);
        std::stop_source stop;
        gpu.beforeCall = [&](const std::string& call) {
            if (call == "launch")
                stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, m_small.analyzed({backend, 3, stop.get_token()}));
        QVERIFY(gpu.calls("finish") <= 3);
        QVERIFY(agree(m_small.analyzed({backend, 3}), m_small.analyzed(onCpu())));
        backend.reset();
        QCOMPARE(gpu.liveObjects(), 0U);
        QCOMPARE(gpu.misuse().c_str(), "");
    }

    void anyCallMayFailInAnAnalysis()
    {
        const ScratchModel model(smallMatrices(2));
        const Numbers expected = model.analyzed(onCpu());
        failEveryCall([&](const auto& backend) { return agree(model.analyzed({backend, 1}), expected); },
                      "allocateDevice allocatePinned createQueue download finish launch startClock stopClock "
                      "upload zero");
    }

    void anyCallMayFailInADequantization()
    {
        const ScratchModel model(fp8Matrices({{3, 200}, {130, 9}}));
        const std::string expected = model.dequantized(onCpu());
        failEveryCall(
            [&](const auto& backend) { return model.dequantized({backend, 1}) == expected; },
            "allocateDevice allocatePinned createQueue download finish launch startClock stopClock upload");
    }

    void anyCallMayFailInMeasuringTransfers()
    {
        failEveryCall(
            [](const auto& backend) {
                // 2 MiB in the fake's half a second.
                const TransferSpeeds speeds = backend->measureTransfers().value();
                return speeds.hostToDevice == 4 << 20 && speeds.deviceToDevice == 8 << 20;
            },
            "allocateDevice allocatePinned copyOnDevice createQueue finish freeBytes startClock stopClock "
            "upload");
    }

    void aWorkerThatFailedLeavesNothingQueued()
    {
        shim::FakeGpu gpu;
        const auto worker = gpu.backend()->createWorker();
        const auto largestOf = [&](std::int64_t count) {
            std::byte* stage = worker->stage(count * sizeof(float)).data();
            std::fill_n(reinterpret_cast<float*>(stage), count, static_cast<float>(count));
            ValueStats values;
            const MeasureTask task{.panel = {stage, DType::F32, {1, count}}, .values = &values};
            worker->measure({&task, 1});
            return values.max;
        };
        QCOMPARE(largestOf(5), 5.0F);
        failOnce(gpu, 4);
        VERIFY_CONTAINS(test::refusal(Error::Kind::Device, [&] { largestOf(5); }), "launch failed");
        QCOMPARE(largestOf(300'000), 300'000.0F); // In new buffers.
        QCOMPARE(gpu.misuse().c_str(), "");
    }
};

QUANTLOUPE_SUITE(PipelineTest)
#include "pipeline_test.moc"
