#pragma once

#include "core/formats/scheme.h"
#include "core/opening/checkpoint.h"
#include "core/results/result.h"

namespace quantloupe {

/// What `quantize` would do under each scheme, with this filter and its default options. Reads no values.
std::vector<WritePreview> previewWrites(const Checkpoint& checkpoint, std::span<const Scheme> schemes,
                                        const TensorFilter& filter, int threads = 0);

} // namespace quantloupe
