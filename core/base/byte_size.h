#pragma once

#include <cstdint>
#include <string_view>

namespace quantloupe {

/// "6GB", "4.5 GiB", or a whole number of bytes, in any letter case. Never 0.
/// Throws a usage Error that starts with `what`, such as "--size".
std::uint64_t parseByteSize(std::string_view text, std::string_view what);

} // namespace quantloupe
