#pragma once

#include "core/compute/backend.h"

namespace quantloupe {

/// Wraps a GPU for one job, and checks its results on the CPU.
///
/// Before its first job in this process, the GPU must pass a short conformance run. In each job, the CPU
/// repeats the first panel of each shape, type and scheme, and one in 31 of the later ones.
///
/// A wrong result throws a device Error. From then on, so does every use of that GPU, in any job.
std::shared_ptr<const Backend> guardedBackend(std::shared_ptr<const Backend> gpu);

} // namespace quantloupe
