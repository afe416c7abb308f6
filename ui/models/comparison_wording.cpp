#include "ui/models/comparison_wording.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"

namespace quantloupe {
namespace {

QString counterpartText(const TensorPair& pair, const std::string& shownName)
{
    const std::string& name = pair.original->info().name;
    QString text = name == shownName ? "its original" : qt(name);
    if (pair.otherNames.size() > 1)
        text += ", which the copy keeps as " + qt(countText(pair.otherNames.size(), "tensor"));
    return text;
}

QString causeText(const TensorAnalysis& compared, const std::vector<Finding>& findings)
{
    const std::string cause = compared.counterpart.value_or(Counterpart{}).cause;
    if (isAmong(cause, {"", "noise"}))
        return cause == "noise" ? "That is rounding noise alone." : "";
    const auto finding = std::ranges::find_if(
        findings, [&](const Finding& found) { return found.code == cause && found.tensor == compared.name; });
    if (finding != findings.end()) {
        const std::string& message = finding->message;
        // The name stands above already, and would crowd out the cause.
        return qt(message.starts_with(compared.name + ' ') ? "It" + message.substr(compared.name.size())
                                                           : message);
    }
    return "Cause: " + qt(causeTitle(cause)) + '.';
}

QString lossText(const TensorAnalysis& compared, const QString& counterpart,
                 const std::vector<Finding>& findings)
{
    const Counterpart found = compared.counterpart.value_or(Counterpart{});
    if (found.cause == "identical")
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

} // namespace

QString comparisonText(const Session& session)
{
    const auto selected = session.selectedTensor();
    if (const TensorAnalysis* saved =
            session.saved() && session.comparing() && selected ? session.resultOf(*selected) : nullptr)
        return lossText(*saved, "its original", session.analysis().findings);
    if (session.pairs() == nullptr || !selected)
        return {};
    const TensorPair* pair = session.selectedPair();
    if (pair == nullptr) {
        return session.pairs()->pairsOf(*selected).empty()
                   ? "Not compared: it has no counterpart in the original."
                   : "Shown as stored, without the original, which arranges it otherwise.";
    }
    const QString counterpart = counterpartText(*pair, session.checkpoint()->tensors[*selected]->info().name);
    if (!linesUp(*pair))
        return QString("Not compared element by element: it is %1, against %2 in %3.")
            .arg(dimensionsText(pair->other->info().shape), dimensionsText(pair->original->info().shape),
                 counterpart);
    const TensorDetail* detail = session.detail();
    if (detail == nullptr)
        return "Against " + counterpart + "…";

    return lossText(detail->analysis, counterpart, session.analysis().findings);
}

} // namespace quantloupe
