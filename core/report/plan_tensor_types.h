#pragma once

#include "core/opening/checkpoint.h"
#include "core/results/plan.h"

namespace quantloupe {

/// The plan as `llama-quantize --tensor-type-file` reads it: a line for each matrix of the GGUF, kept ones
/// too. The plan's layout is gguf.
std::string tensorTypesOfPlan(const Plan& plan, const Checkpoint& checkpoint);

} // namespace quantloupe
