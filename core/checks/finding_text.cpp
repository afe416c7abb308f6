#include "core/checks/finding_text.h"

#include "core/base/text.h"
#include "core/checks/rule.h"

namespace quantloupe {

std::string_view causeTitle(std::string_view code)
{
    const Rule* rule = findRule(code);
    return rule != nullptr ? rule->title : code;
}

bool omitsItsTensor(const Finding& finding)
{
    return finding.tensor && !contains(finding.message, *finding.tensor);
}

std::string namedMessage(const Finding& finding)
{
    return omitsItsTensor(finding) ? *finding.tensor + ": " + finding.message : finding.message;
}

bool isFault(std::string_view cause)
{
    return !isAmong(cause, {"", "identical", "noise", "moved-weights"});
}

} // namespace quantloupe
