#pragma once

#include "core/containers/container.h"

namespace quantloupe {

inline constexpr std::uint32_t maxNpyHeaderBytes = 1 << 20;

bool looksLikeNpy(std::string_view start, const std::shared_ptr<const ByteSource>& file);
/// The one tensor takes the stem of the source's name.
ContainerContents readNpy(const std::shared_ptr<const ByteSource>& file);

bool looksLikeNpz(std::string_view start, const std::shared_ptr<const ByteSource>& file);
/// Members that hold no numbers, such as text and pickles, are named in the metadata.
ContainerContents readNpz(const std::shared_ptr<const ByteSource>& file);

} // namespace quantloupe
