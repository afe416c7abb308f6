#pragma once

#include "core/compute/cpu_kernels.h"

namespace quantloupe {

std::shared_ptr<const Backend> cpuBackend(const CpuKernels& kernels);

} // namespace quantloupe
