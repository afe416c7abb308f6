#pragma once

// A glob that matches nothing is nearly always a typing mistake, and would silently write another model than
// the one that was asked for.

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// Throws a usage Error if any glob of the filter matches no tensor, or if together they leave none.
void requireGlobsToMatch(const TensorFilter& filter, const Checkpoint& checkpoint);

/// One or two sentences for a glob that matches no tensor. They name the glob that was probably meant.
std::string adviceOnGlob(const std::string& glob, const Checkpoint& checkpoint);

} // namespace quantloupe
