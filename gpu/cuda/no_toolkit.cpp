// Takes the place of the files that need the CUDA Toolkit, in a build without it.

#include "core/base/error.h"
#include "gpu/cuda/accelerator.h"

namespace quantloupe::gpu {

CudaProbe probeCuda()
{
    return {};
}

std::shared_ptr<const Accelerator> openAccelerator(int, const GpuProperties&)
{
    throw deviceError("{}", gpuSurvey(probeCuda()).whyNone);
}

} // namespace quantloupe::gpu
