#pragma once

#include "core/results/finding.h"

#include <vector>

namespace quantloupe {

struct Analysis;

/// `--fail-on` and `--allow`: which findings make the answer no.
class Gates {
public:
    Gates() = default;
    /// `failOn` is "error" or "warning", and each of `allowed` is CODE[:GLOB]. Throws a usage Error.
    Gates(std::string_view failOn, const std::vector<std::string>& allowed);

    /// Turns the allowed errors and warnings into notes that say so.
    void allow(std::vector<Finding>& findings) const;
    bool fails(const Finding& finding) const;

private:
    struct Allowance {
        FindingCode code;
        std::string glob; ///< Empty for every finding of the code, whether it names a tensor or not.
    };

    bool isAllowed(const Finding& finding) const;

    Severity m_leastFailing = Severity::Error;
    std::vector<Allowance> m_allowed;
};

/// `--min-sqnr`: an error finding for each tensor and scheme below `minimumDb`. No error at all passes,
/// and a finite value that decodes to NaN or infinity fails.
std::vector<Finding> gateOnSqnr(const Analysis& analysis, double minimumDb);

} // namespace quantloupe
