#include "core/layouts/places.h"

#include <fmt/core.h>

namespace quantloupe {

Rect placeInView(const TensorInfo& tensor, const Rect& stored)
{
    return tensor.inputsFirst ? stored.transposed() : stored;
}

std::string spanText(std::string_view noun, std::int64_t first, std::int64_t count)
{
    return count == 1 ? fmt::format("{} {}", noun, first)
                      : fmt::format("{}s {} to {}", noun, first, first + count - 1);
}

} // namespace quantloupe
