#pragma once

#include "core/containers/container.h"

namespace quantloupe {

/// What torch.save and torch.jit.save write. Also other pickles, which readPytorch() refuses as such.
bool looksLikePytorch(std::string_view start, const std::shared_ptr<const ByteSource>& file);
/// Where paths come to one name, the later tensors have "#2", "#3" and so on after it.
ContainerContents readPytorch(const std::shared_ptr<const ByteSource>& file);

} // namespace quantloupe
