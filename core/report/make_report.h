#pragma once

#include "core/report/private_paths.h"
#include "core/report/report.h"

#include <span>

namespace quantloupe {

/// What the report does not measure. Every format says it.
std::string_view reportCaveat(const Report& report);

using ReportedResult = decltype(Report::result);

/// `words` are those of the command that gives the result, from its name on: "analyze", "/data/model".
/// `paths` holds those of them that are paths, and the checkpoints. `device` is a Backend::name().
Report makeReport(ReportedResult result, std::span<const std::string> words, std::string device,
                  const PrivatePaths& paths);

} // namespace quantloupe
