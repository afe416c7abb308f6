#include "tests/gpu/shim/grid.h"

#include "tests/gpu/shim/fiber.h"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <span>

namespace quantloupe::shim {
namespace {

using gpu::blockThreads;
using gpu::warpThreads;

/// Where a thread has stopped.
struct Stop {
    enum class Kind { End, Barrier, Shuffle };

    Kind kind = Kind::End;
    int line = 0;
    int laneMask = 0;
    std::uint32_t members = ~0U;

    friend bool operator==(const Stop&, const Stop&) = default;

    std::string text() const
    {
        if (kind == Kind::End)
            return "the end";
        return fmt::format("the {} in line {}", kind == Kind::Barrier ? "barrier" : "shuffle", line);
    }
};

[[noreturn]] void threadMain();

struct CudaThread {
    Fiber fiber{threadMain};
    CudaThread* nextInWarp = nullptr;
    Index index;
    Stop stop;
    std::uint64_t offered = 0;
    std::uint64_t received = 0;
};

/// The calling thread's storage in the library that holds `kernel`, which is all its __shared__ variables.
std::span<std::byte> sharedMemoryOf(KernelCode kernel)
{
    struct Search {
        std::uintptr_t code;
        std::span<std::byte> storage;
    } search{reinterpret_cast<std::uintptr_t>(kernel), {}};
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* data) {
            auto& [code, storage] = *static_cast<Search*>(data);
            bool holdsKernel = false;
            storage = {};
            for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
                holdsKernel |= code - library->dlpi_addr - segment.p_vaddr < segment.p_memsz;
                if (segment.p_type == PT_TLS && library->dlpi_tls_data != nullptr)
                    storage = {static_cast<std::byte*>(library->dlpi_tls_data), segment.p_memsz};
            }
            return holdsKernel ? 1 : 0;
        },
        &search);
    return search.storage;
}

/// Runs one block at a time.
struct Multiprocessor {
    Fiber host;
    std::array<CudaThread, blockThreads> threads;
    CudaThread* running = nullptr;
    KernelCode kernel = nullptr;
    gpu::Launch launch;
    Index block;
    std::minstd_rand random;

    std::vector<std::uint32_t> shuffled(std::uint32_t count)
    {
        std::vector<std::uint32_t> order(count);
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), random);
        return order;
    }

    void requireTogether(const CudaThread& a, const CudaThread& b) const
    {
        if (a.stop != b.stop) {
            throw Divergence(fmt::format("In block {}, thread {} is at {} and thread {} at {}.", block.x,
                                         a.index.x, a.stop.text(), b.index.x, b.stop.text()));
        }
    }

    /// Up to a barrier or the end.
    void runWarp(std::span<CudaThread> lanes)
    {
        // Each lane hands over to the next, and the last one to the host.
        CudaThread* first = nullptr;
        for (const std::uint32_t lane : shuffled(warpThreads)) {
            lanes[lane].nextInWarp = first;
            first = &lanes[lane];
        }
        while (true) {
            running = first;
            host.switchTo(first->fiber);
            for (const CudaThread& lane : lanes)
                requireTogether(lanes[0], lane);
            const Stop& stop = lanes[0].stop;
            if (stop.kind != Stop::Kind::Shuffle)
                return;
            if (stop.members != ~0U)
                throw Divergence(fmt::format("Some lanes are left out of {}.", stop.text()));
            for (std::uint32_t lane = 0; lane < warpThreads; ++lane)
                lanes[lane].received = lanes[(lane ^ stop.laneMask) % warpThreads].offered;
        }
    }

    void runBlock()
    {
        do {
            for (const std::size_t warp : shuffled(blockThreads / warpThreads))
                runWarp(std::span(threads).subspan(warp * warpThreads, warpThreads));
            for (std::uint32_t thread = 0; thread < blockThreads; thread += warpThreads)
                requireTogether(threads[0], threads[thread]);
        } while (threads[0].stop.kind != Stop::Kind::End);
    }

    CudaThread& pause(const Stop& stop)
    {
        CudaThread& thread = *running;
        thread.stop = stop;
        running = thread.nextInWarp;
        thread.fiber.switchTo(running != nullptr ? running->fiber : host);
        return thread;
    }
};

thread_local Multiprocessor* processor = nullptr;

void threadMain()
{
    Fiber::entered();
    while (true) {
        processor->kernel(processor->launch);
        processor->pause({});
    }
}

} // namespace

void runGrid(KernelCode kernel, const gpu::Launch& launch, unsigned seed)
{
    // The fibers are kept for the next launch, unless this one leaves them halfway through a kernel.
    thread_local std::unique_ptr<Multiprocessor> kept;
    auto owned = kept ? std::move(kept) : std::make_unique<Multiprocessor>();
    processor = owned.get();
    processor->kernel = kernel;
    processor->launch = launch;
    processor->random.seed(seed);
    for (std::uint32_t thread = 0; thread < blockThreads; ++thread)
        processor->threads[thread].index = {thread};

    const std::span<std::byte> shared = sharedMemoryOf(kernel);
    for (const std::uint32_t block : processor->shuffled(launch.blocks)) {
        std::ranges::fill(shared, static_cast<std::byte>(processor->random() | 1U));
        processor->block = {block};
        processor->runBlock();
    }
    kept = std::move(owned);
}

Index threadIndex()
{
    return processor->running->index;
}

Index blockIndex()
{
    return processor->block;
}

void barrier(int line)
{
    processor->pause({Stop::Kind::Barrier, line});
}

std::uint64_t shuffleXor(std::uint32_t members, std::uint64_t bits, int laneMask, int line)
{
    processor->running->offered = bits;
    return processor->pause({Stop::Kind::Shuffle, line, laneMask, members}).received;
}

} // namespace quantloupe::shim
