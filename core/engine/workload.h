#pragma once

// The size of a request, from headers alone, for choosing its device.

#include "core/compute/estimate.h"
#include "core/engine/analyze.h"
#include "core/writing/assignment.h"
#include "core/writing/dequantize.h"

namespace quantloupe {

Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request);
Workload workloadOf(const Checkpoint& checkpoint, const DequantizeRequest& request);
Workload workloadOf(const Assignments& assignments, const WriteOptions& options);

} // namespace quantloupe
