#pragma once

// How the terminal, the window and reports word what `quantize` would write.

#include "core/results/result.h"

namespace quantloupe {

/// "Written". An analysis that was saved without those sizes has "Size": that of the measured tensors alone.
std::string writtenSizeTitle(const Analysis& analysis);
/// "116 MiB", or "~116 MiB" for an estimate.
std::string writtenSizeText(const Analysis& analysis, std::size_t scheme);
/// The same as a share of the checkpoint: "45%".
std::string writtenShareText(const Analysis& analysis, std::size_t scheme);
/// Which tensors would stay as they are and why, and whether the size is an estimate. Empty if all is
/// rounded.
std::string keptTensorsText(const Analysis& analysis, std::size_t scheme);
/// The same in brief, to follow a verdict: " It would leave 3 tensors unquantized." It starts with its space.
std::string keptTensorsSentence(std::size_t keptTensors);
/// Says that the figures are not what a quantized checkpoint has lost. Empty for any other analysis.
std::string quantizedInputText(const Analysis& analysis);

} // namespace quantloupe
