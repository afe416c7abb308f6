#pragma once

#include "core/containers/container.h"

namespace quantloupe {

bool looksLikeHdf5(std::string_view start, const std::shared_ptr<const ByteSource>& file);

/// By its first bytes, so also if it is damaged further on.
bool looksLikeSavedReport(const ByteSource& file);
/// The library refuses a file that is too short as well, but not in words for a user.
void requireWholeHdf5(const ByteSource& file);

/// Names are paths without the leading slash. Links, and datasets that hold no numbers, are named in the
/// metadata. Keras's files are known by their structure.
ContainerContents readHdf5(const std::shared_ptr<const ByteSource>& file);

} // namespace quantloupe
