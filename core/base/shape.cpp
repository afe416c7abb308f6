#include "core/base/shape.h"

#include <fmt/format.h>

#include <functional>
#include <numeric>

namespace quantloupe {

std::optional<std::int64_t> checkedElementCount(const Shape& shape)
{
    // A zero must not hide the size of the other dimensions, which are multiplied in other orders too.
    std::int64_t product = 1;
    for (const std::int64_t size : shape) {
        if (size < 0 || size > maxElements / product)
            return std::nullopt;
        product *= std::max<std::int64_t>(size, 1);
    }
    return elementCount(shape);
}

std::int64_t elementCount(const Shape& shape)
{
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::string shapeText(const Shape& shape)
{
    return fmt::format("[{}]", fmt::join(shape, ", "));
}

} // namespace quantloupe
