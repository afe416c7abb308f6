#pragma once

#include <functional>
#include <string_view>

namespace quantloupe {

/// Takes a report piece by piece, and throws if it cannot.
using TextSink = std::function<void(std::string_view)>;

} // namespace quantloupe
