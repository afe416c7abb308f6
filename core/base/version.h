#pragma once

#include <string_view>

namespace quantloupe {

std::string_view version();

} // namespace quantloupe
