#pragma once

#include "core/containers/hdf5_listing.h"

#include <functional>

namespace quantloupe {

/// listHdf5()'s work, for its child process: it changes the library's settings, and leaves the file open.
Hdf5Listing walkHdf5(const ByteSource& file, const std::function<void()>& step);

} // namespace quantloupe
