#pragma once

// The size of a request, from headers alone, for choosing its device.

#include "core/analysis/analyze.h"
#include "core/compute/estimate.h"

namespace quantloupe {

/// Backends take the types that they do not compute in as F32.
std::uint64_t bytesToDevice(const Tensor& tensor);

/// The same for every part, so that like machines choose the same device.
Workload workloadOfPart(Workload workload, Part part);

Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request);

} // namespace quantloupe
