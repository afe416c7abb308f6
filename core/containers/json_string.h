#pragma once

#include <string>
#include <string_view>

namespace quantloupe {

/// Adds `value` in quotes, as JSON. For the names of a header or an index, which come by the 100,000.
void appendJsonString(std::string& text, std::string_view value);

} // namespace quantloupe
