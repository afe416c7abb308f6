#pragma once

#include "core/report/report.h"

namespace quantloupe {

struct NamedReport {
    std::string file; ///< For messages.
    Report report;
};

/// The parts of one analysis, in any order, as if it had run whole. Throws an input Error for reports that
/// are not distinct parts of one job. Absent parts are named in an error finding. A lone whole report, of any
/// kind, is given back as it is.
Report mergeReports(std::vector<NamedReport> parts);

} // namespace quantloupe
