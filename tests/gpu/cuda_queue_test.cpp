// The code that calls CUDA, linked against a runtime that notes each call and fails on demand.

#include "gpu/cuda/accelerator.h"
#include "gpu/cuda/launch.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <thread>

namespace {

struct NotedRuntime {
    QStringList calls; ///< Each with the calling thread's device.
    QString failing;
    cudaError_t failure = cudaSuccess;
    cudaError_t lastError = cudaSuccess;
    alignas(256) std::array<std::byte, 256> memory{};
} runtime;
thread_local int currentDevice = 0;

cudaError_t noted(const QString& call)
{
    runtime.calls << QString("%1@%2").arg(call).arg(currentDevice);
    return call == runtime.failing ? runtime.lastError = runtime.failure : cudaSuccess;
}

template <typename Handle>
cudaError_t handOut(const QString& call, Handle* handle)
{
    *handle = reinterpret_cast<Handle>(runtime.memory.data());
    return noted(call);
}

} // namespace

// clang-format off
cudaError_t cudaSetDevice(int device) { currentDevice = device; return cudaSuccess; }
cudaError_t cudaGetLastError() { return std::exchange(runtime.lastError, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t) { return "its name"; }
const char* cudaGetErrorString(cudaError_t) { return "its cause"; }
cudaError_t cudaMemGetInfo(size_t*, size_t*) { return noted("info"); }
cudaError_t cudaMalloc(void** devPtr, size_t) { return handOut("malloc", devPtr); }
cudaError_t cudaMallocHost(void** ptr, size_t) { return handOut("pin", ptr); }
cudaError_t cudaFree(void*) { return noted("free"); }
cudaError_t cudaFreeHost(void*) { return noted("unpin"); }
cudaError_t cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t) { return noted("copy"); }
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t) { return noted("zero"); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned) { return handOut("stream", pStream); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return noted("drain"); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return noted("~stream"); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return handOut("event", event); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return noted("record"); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return noted("wait"); }
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) { *ms = 250; return noted("elapsed"); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return noted("~event"); }
cudaError_t quantloupe::gpu::loadKernels() { return noted("load"); }
cudaError_t quantloupe::gpu::launchKernel(Kernel, Launch, cudaStream_t) { return noted("launch"); }
// clang-format on

namespace quantloupe::test {

class CudaQueueTest : public QObject {
    Q_OBJECT

    static auto openGpu() { return gpu::openAccelerator(1, {"Tesla V100", 70}); }
    static QString takeCalls() { return std::exchange(runtime.calls, {}).join(' '); }

private slots:
    void init() { runtime = {}; }

    void anyThreadReachesTheRightDevice()
    {
        auto queue = openGpu()->createQueue();
        gpu::Memory memory = queue->allocateDevice(8);
        takeCalls();
        double seconds = 0;
        std::thread([&] { queue->zero(memory.get(), 8); }).join();
        std::thread([&] { queue->launch(gpu::Kernel::Measure, {}); }).join();
        std::thread([&] { seconds = queue->finish(); }).join();
        QCOMPARE(takeCalls(), "zero@1 launch@1 record@1 wait@1 elapsed@1");
        QCOMPARE(seconds, 0.25);
        std::thread([&] { queue.reset(); }).join();
        std::thread([&] { memory.reset(); }).join();
        QCOMPARE(takeCalls(), "drain@1 ~event@1 ~event@1 ~event@1 ~stream@1 free@1");
    }

    void outOfMemoryIsNullAndForgotten()
    {
        const auto queue = openGpu()->createQueue();
        runtime = {.failing = "malloc", .failure = cudaErrorMemoryAllocation};
        QVERIFY(!queue->allocateDevice(8));
        QCOMPARE(runtime.lastError, cudaSuccess);
        QVERIFY(queue->allocatePinned(8));
        QCOMPARE(takeCalls(), "malloc@1 pin@1 unpin@1");
        runtime.failure = cudaErrorIllegalAddress;
        QCOMPARE(refusal(Error::Kind::Device, [&] { queue->allocateDevice(8); }),
                 "On cuda:1 (Tesla V100), cudaMalloc failed: its cause (its name).");
    }

    void everyFailureIsReportedAndCleanedUp()
    {
        for (const char* call : {"load", "info", "stream", "event", "pin", "copy", "zero", "launch", "record",
                                 "wait", "elapsed"}) {
            runtime = {.failing = call, .failure = cudaErrorUnknown};
            const auto use = [] {
                const auto accelerator = openGpu();
                accelerator->freeBytes();
                const auto queue = accelerator->createQueue();
                const gpu::Memory memory = queue->allocatePinned(8);
                queue->upload({memory.get(), 8}, memory.get());
                queue->zero(memory.get(), 8);
                queue->launch(gpu::Kernel::Measure, {});
                queue->finish();
            };
            VERIFY_CONTAINS(refusal(Error::Kind::Device, use), "On cuda:1 (Tesla V100), cuda");
            runtime.calls.removeOne(runtime.failing + "@1");
            QCOMPARE(runtime.calls.count("~stream@1"), runtime.calls.count("stream@1"));
            QCOMPARE(runtime.calls.count("~event@1"), runtime.calls.count("event@1"));
            QCOMPARE(runtime.calls.count("unpin@1"), runtime.calls.count("pin@1"));
        }
    }

    void kernelsThatCannotLoadAreExplained()
    {
        runtime = {.failing = "load", .failure = cudaErrorNoKernelImageForDevice};
        VERIFY_CONTAINS(refusal(Error::Kind::Device, openGpu), "compute capability is 7.0");
        runtime.failure = cudaErrorUnsupportedPtxVersion;
        VERIFY_CONTAINS(refusal(Error::Kind::Device, openGpu), "driver is too old");
    }
};

QUANTLOUPE_SUITE(CudaQueueTest)

} // namespace quantloupe::test

#include "cuda_queue_test.moc"
