// The window shows results as they arrive, so it must take them back when the GPU turns out to be wrong.

#include "core/compute/backends.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"
#include "ui/session/session.h"

#include <QSignalSpy>
#include <QTest>

#include <atomic>
#include <thread>

namespace quantloupe::test {
namespace {

/// The CPU in a GPU's place. It waits at its 600th matrix of 7 columns, and is wrong from then on.
class GpuThatGoesWrong final : public Backend {
public:
    std::string name() const override { return "fake:0"; }
    std::int64_t batchElements() const override { return 1; }
    const HostCodec& hostCodec() const override { return m_cpu->hostCodec(); }
    int threadsFor(int, int) const override { return 1; }
    std::unique_ptr<Worker> createWorker() const override { return std::make_unique<WrongWorker>(*this); }

    void goOn() { m_waits = false; }

private:
    class WrongWorker final : public Worker {
    public:
        explicit WrongWorker(const GpuThatGoesWrong& gpu) : m_gpu(gpu), m_worker(gpu.m_cpu->createWorker()) {}

        std::span<std::byte> stage(std::size_t bytes) override { return m_worker->stage(bytes); }
        void quantize(std::span<const QuantizeTask> tasks) override { m_worker->quantize(tasks); }
        void dequantize(std::span<const DequantizeTask> tasks) override { m_worker->dequantize(tasks); }

        void measure(std::span<const MeasureTask> tasks) override
        {
            m_worker->measure(tasks);
            for (const MeasureTask& task : tasks) {
                if (task.panel.extent.cols != 7 || ++m_matrices < 600)
                    continue;
                while (m_gpu.m_waits)
                    std::this_thread::sleep_for(std::chrono::milliseconds(5));
                task.values->sumSquares *= 2;
            }
        }

    private:
        const GpuThatGoesWrong& m_gpu;
        std::unique_ptr<Worker> m_worker;
        int m_matrices = 0;
    };

    std::shared_ptr<const Backend> m_cpu = openBackend({"cpu"});
    std::atomic<bool> m_waits = true;
};

} // namespace

class FailingGpuTest : public QObject {
    Q_OBJECT

private slots:
    void resultsOnScreenAreTakenBack()
    {
        const Scratch folder;
        std::vector<RawTensor> tensors(700);
        for (std::size_t i = 0; i < tensors.size(); ++i)
            tensors[i] = floatTensor("w" + std::to_string(i), {2, 7}, gaussian(14, i));
        writeFile(folder / "model.safetensors", safetensorsBytes(tensors));
        auto gpu = std::make_shared<GpuThatGoesWrong>();
        const GpuProbe previous = registerGpuProbe(
            [gpu] { return GpuSurvey{{{Device::cuda(0)}}, "", [gpu](const DeviceFacts&) { return gpu; }}; });
        const auto restore = qScopeGuard([&] { registerGpuProbe(previous); });

        Session session;
        const auto release = qScopeGuard([&] { gpu->goOn(); });
        QString failure;
        connect(&session, &Session::failed, [&](const Error& error) { failure = error.what(); });
        session.setSchemes(parseSchemes("int8:channel"));
        session.setDevice("cuda");
        session.open(folder / "model.safetensors");
        QTRY_VERIFY_WITH_TIMEOUT(!session.analysis().tensors.empty(), 60000);
        QVERIFY(session.resultOf(0) != nullptr);

        const QSignalSpy cleared(&session, &Session::resultsCleared);
        gpu->goOn();
        QTRY_VERIFY_WITH_TIMEOUT(!session.busy(), 60000);
        VERIFY_CONTAINS(failure, "fake:0 gave a wrong result");
        QCOMPARE(cleared.count(), 1);
        QVERIFY(session.analysis().tensors.empty());
        QVERIFY(session.resultOf(0) == nullptr);
    }
};

QUANTLOUPE_SUITE(FailingGpuTest)

} // namespace quantloupe::test

#include "failing_gpu_test.moc"
