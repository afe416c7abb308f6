#include "ui/models/page_remarks.h"

#include "core/base/error.h"
#include "ui/session/checker.h"
#include "ui/session/session.h"

namespace quantloupe {

std::string findingsRemark(const Session& session, const Checker& checker)
{
    if (session.mode().measuringAddsFindings() &&
        (session.analysisState() != AnalysisState::Done || checker.busy()))
        throw usageError("The comparison is not finished, so the findings cannot be exported yet.");
    return checker.list()->comparisonVerdict;
}

std::string analysisRemark(const Checker& checker)
{
    return checker.list()->errors > 0 ? "The check's verdict: " + checker.list()->verdict : "";
}

} // namespace quantloupe
