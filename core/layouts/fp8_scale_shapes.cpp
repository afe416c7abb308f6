// The half of Fp8BlockDequant that layouts use. Its dequant() is the engine's.

#include "core/base/shape.h"

#include <quantloupe/fp8_block_dequant.h>

namespace quantloupe {

bool Fp8BlockDequant::isBlockScale(const TensorView& weight, const TensorView& scale)
{
    return weight.shape.size() == 2 && checkedElementCount(weight.shape) &&
           scale.shape == Shape{ceilDiv(weight.shape[0], blockSize), ceilDiv(weight.shape[1], blockSize)};
}

bool Fp8BlockDequant::isTensorScale(const TensorView& scale)
{
    return std::ranges::all_of(scale.shape, [](std::int64_t size) { return size == 1; });
}

} // namespace quantloupe
