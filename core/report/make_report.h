#pragma once

#include "core/report/private_paths.h"
#include "core/report/report.h"

#include <span>

namespace quantloupe {

/// Every report says so.
inline constexpr std::string_view reportCaveat =
    "This report measures the model's weights, not its accuracy on any task.";

using ReportedResult = decltype(Report::result);

/// `words` are those of the command that gives the result, from its name on: "analyze", "/data/model".
/// `paths` holds those of them that are paths, and the checkpoints. `device` is a Backend::name().
Report makeReport(ReportedResult result, std::span<const std::string> words, std::string device,
                  const PrivatePaths& paths);

} // namespace quantloupe
