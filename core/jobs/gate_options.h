#pragma once

#include "core/checks/gates.h"

namespace quantloupe {

/// `--fail-on`, `--allow` and `--min-sqnr`.
struct GateOptions {
    std::string failOn = "error";     ///< Or "warning".
    std::vector<std::string> allowed; ///< Each is CODE[:GLOB].
    std::optional<double> minSqnrDb;  ///< Only for the jobs that measure SQNR.

    /// Throws a usage Error if `failOn` or `allowed` is wrong.
    Gates parse() const { return {failOn, allowed}; }
    /// Adds an error for each tensor below `minSqnrDb`, if that is set.
    void addSqnrFindings(Analysis& analysis) const;
    /// Whether the answer is yes, given the findings that a job returned.
    bool passes(const std::vector<Finding>& findings) const;
};

} // namespace quantloupe
