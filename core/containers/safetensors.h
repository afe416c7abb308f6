#pragma once

#include "core/containers/container.h"

namespace quantloupe {

/// The format's own limit.
inline constexpr std::uint64_t maxHeaderBytes = 100'000'000;
/// Tensors and metadata entries together.
inline constexpr std::size_t maxHeaderEntries = maxArrays;

bool looksLikeSafetensors(std::string_view start, const std::shared_ptr<const ByteSource>& file);

/// As strict as the format's own reader, and refuses a name that is given twice as well.
ContainerContents readSafetensors(const std::shared_ptr<const ByteSource>& file);

/// Lays out a new file, with the widest types first so that every tensor is aligned. Sets each tensor's
/// offset, and returns the bytes that go before the first.
std::string layOutSafetensors(std::span<StoredTensor> tensors, const Metadata& metadata);
std::string layOutSafetensors(std::vector<StoredTensor*> tensors, const Metadata& metadata);

} // namespace quantloupe
