#pragma once

// The size of a request, from headers alone, for choosing its device.

#include "core/compute/estimate.h"
#include "core/engine/analyze.h"

namespace quantloupe {

/// Backends take the types that they do not compute in as F32.
std::uint64_t bytesToDevice(const Tensor& tensor);

Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request);

} // namespace quantloupe
