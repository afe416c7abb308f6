#pragma once

#include "core/containers/hdf5_listing.h"

namespace quantloupe {

/// Of the filtered chunks that reading in order needs at once, and so of one chunk too.
inline constexpr std::uint64_t maxHdf5BandBytes = std::uint64_t{1} << 30;

/// A chunked array's bytes, row-major, in the file's byte order. Filters are undone here, not by the HDF5
/// library, which does that one thread at a time and trusts the sizes that it gets.
/// All arrays share a cache of 128 MiB, which grows only for an array whose band is larger.
std::shared_ptr<const ByteSource> chunkedSource(std::shared_ptr<const ByteSource> file, Hdf5Array array);

} // namespace quantloupe
