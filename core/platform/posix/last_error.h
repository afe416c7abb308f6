#pragma once

#include <cerrno>
#include <system_error>

namespace quantloupe {

/// Why the last system call failed.
inline std::error_code lastSystemError()
{
    return {errno, std::generic_category()};
}

/// Repeats a system call for as long as signals interrupt it.
template <typename Call>
auto retryAfterSignals(Call call)
{
    auto result = call();
    while (result < 0 && errno == EINTR)
        result = call();
    return result;
}

} // namespace quantloupe
