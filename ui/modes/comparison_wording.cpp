#include "ui/modes/comparison_wording.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "ui/style/wording.h"

namespace quantloupe {
namespace {

QString causeText(const TensorAnalysis& compared, const std::vector<Finding>& findings)
{
    const FindingCode cause = compared.counterpart.value_or(Counterpart{}).cause;
    if (isAnyOf(cause, {FindingCode::None, FindingCode::Noise}))
        return cause == FindingCode::Noise ? "That is rounding noise alone." : "";
    const auto finding = std::ranges::find_if(
        findings, [&](const Finding& found) { return found.code == cause && found.tensor == compared.name; });
    if (finding != findings.end()) {
        const std::string& message = finding->message;
        // The name stands above already, and would crowd out the cause.
        return qt(message.starts_with(compared.name + ' ') ? "It" + message.substr(compared.name.size())
                                                           : message);
    }
    return "Cause: " + qt(kindOf(cause).title) + '.';
}

} // namespace

QString lossText(const TensorAnalysis& compared, const QString& counterpart,
                 const std::vector<Finding>& findings)
{
    const Counterpart found = compared.counterpart.value_or(Counterpart{});
    if (found.cause == FindingCode::Identical)
        return "Identical to " + counterpart + '.';
    const ErrorStats& errors = compared.results.back().errors;
    QString text = "Against " + counterpart + ": ";
    if (errors.nonfiniteDecoded > 0)
        text += "NaN or infinity in " + qt(countText(errors.nonfiniteDecoded, "value")) + ", and otherwise ";
    text += sqnrText(sqnrOf(errors));
    if (found.expectedSqnrDb)
        text += ", where " + sqnrText(*found.expectedSqnrDb) + " is expected";
    return (text + ". " + causeText(compared, findings)).trimmed();
}

} // namespace quantloupe
