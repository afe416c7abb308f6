#pragma once

// What the window says of a copy against its original.

#include <QString>

namespace quantloupe {

class Session;

/// What the selected tensor is compared with, how much it loses and why; or why it is not compared. Empty
/// without an original.
QString comparisonText(const Session& session);

} // namespace quantloupe
