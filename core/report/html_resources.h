#pragma once

// The files of resources/report, which the build embeds.

#include <string_view>

namespace quantloupe {

/// Has fields in braces, for fmt.
std::string_view htmlTemplate();
std::string_view htmlStyle();
std::string_view htmlScript();

} // namespace quantloupe
