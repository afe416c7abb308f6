#pragma once

#include "app/cli/console.h"
#include "core/writing/quantize.h"

namespace quantloupe::cli {

/// Unless `unfolded`, its length does not grow with the checkpoint.
void printQuantizationSummary(Console& out, const Checkpoint& input, const OutputLayout& layout,
                              const WriteOptions& options, const QuantizeResult& result, double seconds,
                              bool unfolded);

} // namespace quantloupe::cli
