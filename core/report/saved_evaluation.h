#pragma once

#include "core/report/saved_table.h"
#include "core/results/evaluation.h"

namespace quantloupe {

/// Writes or reads all of an evaluation but its checkpoint and findings, which every kind of result has.
void transferEvaluation(SavedFile file, Evaluation& evaluation);

} // namespace quantloupe
