#pragma once

// Defines the kernels, so a program includes it once.

#include "gpu/kernels/dequantize.cuh"
#include "gpu/kernels/measure.cuh"
#include "gpu/kernels/quantize.cuh"
#include "gpu/kernels/search.cuh"
#include "gpu/kernels/summarize.cuh"

namespace quantloupe::gpu {

using KernelFunction = void (*)(Launch);

inline KernelFunction kernelFunction(Kernel kernel)
{
    switch (kernel) {
    case Kernel::Summarize:
        return summarizeKernel;
    case Kernel::Search:
        return searchKernel;
    case Kernel::Measure:
        return measureKernel;
    case Kernel::Quantize:
        return quantizeKernel;
    case Kernel::Dequantize:
        return dequantizeKernel;
    }
    return nullptr;
}

} // namespace quantloupe::gpu
