#pragma once

#include "core/results/plan.h"

#include <filesystem>

namespace quantloupe {

inline constexpr std::string_view planSchema = "quantloupe.plan/1";

/// People edit plans, so only `tensors`, with `name` and `scheme`, is required. Throws Error.
Plan readPlan(const std::filesystem::path& path);

} // namespace quantloupe
