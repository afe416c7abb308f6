#pragma once

#include "core/compare/pairing_side.h"

namespace quantloupe {

/// Why `lacking` is whole without this tensor of `holder`, as the end of a sentence; empty if it is not.
std::string_view whyUnneeded(const Candidate& candidate, const PairingSide& holder,
                             const PairingSide& lacking);

} // namespace quantloupe
