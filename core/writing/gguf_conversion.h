#pragma once

// From the checkpoint of a model of transformers to what its GGUF holds.

#include "core/importance/importance.h"
#include "core/writing/gguf_contents.h"

namespace quantloupe {

/// Throws an Error for a family, setting or tokenizer that is not proved in llama.cpp.
GgufContents convertToGguf(const Checkpoint& checkpoint);

/// `importance`, which knows the input's tensors, for the entries' `values`. Both must outlive the result.
std::unique_ptr<const Importance> importanceInGgufOrder(const Importance& importance,
                                                        const GgufContents& contents);

} // namespace quantloupe
