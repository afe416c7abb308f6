#pragma once

#include "core/results/result.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// For a scheme or a model that `quantize` refuses, and that another tool may write. Such a tool takes linear
/// layers in any form. If there is none, the user means the tensors that there are.
std::vector<Assignment> assignAsOtherTools(const Checkpoint& checkpoint, const Scheme& scheme,
                                           const TensorFilter& filter);
/// About the size of all that such a tool would write.
std::uint64_t estimatedBytes(const Checkpoint& checkpoint, std::span<const Assignment> tensors);

/// What `quantize` would do under each scheme, with this filter and its default options. Reads no values.
std::vector<WritePreview> previewWrites(const Checkpoint& checkpoint, std::span<const Scheme> schemes,
                                        const TensorFilter& filter, int threads = 0);

} // namespace quantloupe
