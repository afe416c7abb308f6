#include "core/base/error.h"
#include "core/compute/backends.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/scaled_fp8.h"
#include "core/scheduling/conversion.h"

#include <quantloupe/fp8_block_dequant.h>

namespace quantloupe {
namespace {

StoredTensor borrowed(const std::string& name, const TensorView& view)
{
    const std::optional<std::int64_t> elements = checkedElementCount(view.shape);
    if (!elements || view.bytes.size() != byteCount(view.dtype, *elements)) {
        throw usageError("The {} is {} {}, which its {} bytes do not fit.", name, dtypeName(view.dtype),
                         shapeText(view.shape), view.bytes.size());
    }
    return {name, view.dtype, view.shape, memoryView(name, view.bytes)};
}

} // namespace

TensorBuffer Fp8BlockDequant::dequant(const TensorView& weight, const TensorView& scaleInv, DType outDtype,
                                      Device device)
{
    const bool perBlock = isBlockScale(weight, scaleInv);
    if (!perBlock && !isTensorScale(scaleInv)) {
        throw usageError("A scale of shape {0} does not fit a weight of shape {1}: a weight [N, K] takes "
                         "[ceil(N/{2}), ceil(K/{2})] scales, or one.",
                         shapeText(scaleInv.shape), shapeText(weight.shape), blockSize);
    }
    if (!fp8Spec(weight.dtype) || !isFloat(scaleInv.dtype) || !canWiden(scaleInv.dtype) ||
        !isComputeType(outDtype)) {
        throw usageError(
            "Cannot turn {} codes with {} scales into {}: that takes FP8, floats, and BF16, F16 or F32.",
            dtypeName(weight.dtype), dtypeName(scaleInv.dtype), dtypeName(outDtype));
    }
    const Extent tile = perBlock ? Extent{blockSize, blockSize} : Extent{maxElements, maxElements};
    const ScaledFp8Tensor tensor({.shape = weight.shape}, borrowed("weight", weight),
                                 borrowed("scale", scaleInv), tile);

    const Execution execution{.backend = openBackend({.device = deviceText(device)})};
    return {outDtype, weight.shape, convertedBytes({&tensor, outDtype}, execution)};
}

} // namespace quantloupe
