#pragma once

// Runs CUDA kernels on the calling thread, with a fiber for each CUDA thread.

#include "gpu/jobs.h"

#include <stdexcept>

namespace quantloupe::shim {

using KernelCode = void (*)(gpu::Launch);

/// Threads that should have met at one barrier or shuffle did not.
struct Divergence : std::logic_error {
    using std::logic_error::logic_error;
};

/// The seed orders the blocks, warps and lanes. A warp runs all the way to its next barrier before another
/// starts, and shared memory starts as garbage, so a kernel that lacks a barrier gives wrong answers.
void runGrid(KernelCode kernel, const gpu::Launch& launch, unsigned seed);

// For the running kernel. A barrier or shuffle is known by its line in the source.

struct Index {
    std::uint32_t x = 0;
};

Index threadIndex();
Index blockIndex();
void barrier(int line);
std::uint64_t shuffleXor(std::uint32_t members, std::uint64_t bits, int laneMask, int line);

} // namespace quantloupe::shim
