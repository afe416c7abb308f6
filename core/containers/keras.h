#pragma once

#include "core/containers/container.h"

namespace quantloupe {

/// `.keras`: a zip archive of a config and the weights.
bool looksLikeKeras(std::string_view start, const std::shared_ptr<const ByteSource>& file);
ContainerContents readKeras(const std::shared_ptr<const ByteSource>& file);

/// Marks as inputs-first the kernels among an HDF5 file's arrays: by their names in a legacy file, and by
/// their places in one from Keras 3. Throws Error for layers that Keras has quantized.
void markKerasKernels(std::vector<StoredTensor>& tensors, bool isLegacy, const std::string& file);

} // namespace quantloupe
