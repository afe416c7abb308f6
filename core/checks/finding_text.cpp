#include "core/checks/finding_text.h"

#include "core/base/text.h"
#include "core/results/finding_code.h"

namespace quantloupe {

bool omitsItsTensor(const Finding& finding)
{
    return finding.tensor && !contains(finding.message, *finding.tensor);
}

std::string namedMessage(const Finding& finding)
{
    return omitsItsTensor(finding) ? *finding.tensor + ": " + finding.message : finding.message;
}

bool isFault(FindingCode cause)
{
    return !isAnyOf(
        cause, {FindingCode::None, FindingCode::Identical, FindingCode::Noise, FindingCode::MovedWeights});
}

} // namespace quantloupe
