#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// Whether the model's tokenizer can work: that in a GGUF, or the files beside the weights. A model without
/// any tokenizer is not judged.
void checkTokenizer(const Checkpoint& checkpoint, std::vector<Finding>& findings);

} // namespace quantloupe
