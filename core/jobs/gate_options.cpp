#include "core/jobs/gate_options.h"

#include "core/results/result.h"

#include <algorithm>

namespace quantloupe {

void GateOptions::addSqnrFindings(Analysis& analysis) const
{
    if (minSqnrDb)
        std::ranges::move(gateOnSqnr(analysis, *minSqnrDb), std::back_inserter(analysis.findings));
}

bool GateOptions::passes(const std::vector<Finding>& findings) const
{
    const Gates gates = parse();
    return std::ranges::none_of(findings, [&](const Finding& finding) { return gates.fails(finding); });
}

} // namespace quantloupe
