#include "tests/gpu/shim/kernels.h"

#include "tests/gpu/shim/cuda_language.cuh"

// After the language that they are written in.
#include "gpu/kernels/kernels.cuh"

namespace quantloupe::shim {

template <Flaw Planted>
__global__ void mirrorKernel(gpu::Launch launch)
{
    __shared__ std::uint32_t words[gpu::blockThreads];
    const std::uint32_t thread = threadIdx.x;
    words[thread] = Planted == Flaw::UnsetShared ? words[thread] + thread : thread;
    const bool skipsBarrier = Planted == Flaw::MissingBarrier ||
                              (Planted == Flaw::BarrierInHalfAWarp && thread >= 16) ||
                              (Planted == Flaw::BarrierInOneWarp && thread >= 32);
    if (!skipsBarrier)
        __syncthreads();
    std::uint32_t word = words[gpu::blockThreads - 1 - thread];
    if (Planted != Flaw::ShuffleInHalfAWarp || thread < 16)
        word = __shfl_xor_sync(0xFFFFFFFFU, word, 1);
    gpu::inArena<std::uint32_t>(launch, 0)[thread] = word;
}

KernelCode productKernel(gpu::Kernel kernel)
{
    return gpu::kernelFunction(kernel);
}

KernelCode plantedKernel(Flaw flaw)
{
    constexpr std::array<KernelCode, 6> kernels{mirrorKernel<Flaw::None>,
                                                mirrorKernel<Flaw::MissingBarrier>,
                                                mirrorKernel<Flaw::UnsetShared>,
                                                mirrorKernel<Flaw::BarrierInHalfAWarp>,
                                                mirrorKernel<Flaw::BarrierInOneWarp>,
                                                mirrorKernel<Flaw::ShuffleInHalfAWarp>};
    return kernels.at(static_cast<std::size_t>(flaw));
}

} // namespace quantloupe::shim
