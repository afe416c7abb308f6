#pragma once

#include "core/results/result.h"

#include <QString>

namespace quantloupe {

/// Says how much a compared tensor loses, and why. `counterpart` names what it is compared with.
QString lossText(const TensorAnalysis& compared, const QString& counterpart,
                 const std::vector<Finding>& findings);

} // namespace quantloupe
