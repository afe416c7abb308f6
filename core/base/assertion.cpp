#include "core/base/assertion.h"

#include <fmt/core.h>

#include <stdexcept>

namespace quantloupe {

void failAssertion(const char* condition, const char* file, int line)
{
    throw std::logic_error(
        fmt::format("`{}` is false at {}:{}, which is a bug in quantloupe", condition, file, line));
}

} // namespace quantloupe
