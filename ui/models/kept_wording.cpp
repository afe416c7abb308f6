#include "ui/models/kept_wording.h"

#include "ui/session/session.h"
#include "ui/style/wording.h"

namespace quantloupe {

QString keptReason(const Session& session, std::size_t tensor)
{
    const TensorAnalysis* result = session.resultOf(tensor);
    return result != nullptr ? qt(result->results.at(session.currentResult()).whyKept) : QString();
}

QString keptText(const Session& session, std::size_t tensor)
{
    const QString reason = keptReason(session, tensor);
    if (reason.isEmpty())
        return {};
    return "Writing would leave it unquantized: " + reason +
           ".\nThe figures show what it would lose if it were rounded.";
}

} // namespace quantloupe
