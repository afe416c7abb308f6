#pragma once

// Which tensors of a GGUF are quantized, and where they get another scheme than was asked for.

#include "core/checks/loaders.h"
#include "core/writing/gguf_contents.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// As classifyTensors(), by llama.cpp's rule. Throws an Error for a model that cannot be converted.
std::vector<Assignment> classifyForGguf(const Checkpoint& checkpoint);

/// The tensor that makes the logits: the head, or without one the token embedding. Null if there is neither.
const Tensor* ggufHeadOf(const Checkpoint& checkpoint);
/// What the head gets when all tensors are to have `scheme`.
Scheme schemeForGgufHead(const Scheme& scheme);

LoaderVerdict llamaCppOn(const Checkpoint& checkpoint);

} // namespace quantloupe
