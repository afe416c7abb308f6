#pragma once

#include "tests/gpu/shim/grid.h"

namespace quantloupe::shim {

/// The product's kernel, compiled for the CPU.
KernelCode productKernel(gpu::Kernel kernel);

enum class Flaw {
    None,
    MissingBarrier,
    UnsetShared,
    BarrierInHalfAWarp,
    BarrierInOneWarp,
    ShuffleInHalfAWarp
};

/// Tests the shim itself. Without a flaw, thread t writes the 32-bit word (255 - t) ^ 1 to the arena.
KernelCode plantedKernel(Flaw flaw);

} // namespace quantloupe::shim
