#pragma once

#include "core/platform/file_system.h"
#include "core/results/plan.h"

namespace quantloupe {

inline constexpr std::string_view planSchema = "quantloupe.plan/1";

/// People edit plans, so only `tensors`, with `name` and `scheme`, is required. Throws Error.
Plan readPlan(const fs::path& path);

} // namespace quantloupe
