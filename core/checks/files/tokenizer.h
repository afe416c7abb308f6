#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// Whether the model's tokenizer can work: that in a GGUF, or the files beside the weights. A model without
/// any tokenizer is not judged.
std::vector<Finding> checkTokenizer(const Checkpoint& checkpoint);

} // namespace quantloupe
