// DeepSeek's own naming: `weight` with `scale`, for FP8 in blocks and for experts in MXFP4. The experts
// keep their bytes when transformers renames the scale to `weight_scale_inv`.

#include "core/formats/number_format.h"
#include "core/layouts/fp8.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

namespace quantloupe {
namespace {

/// Norms have a learned `scale` too, which is a vector.
const StoredTensor* deepSeekScale(const Assembly& assembly, const StoredTensor& codes)
{
    const StoredTensor* scale =
        leafName(codes.name) == "weight" ? assembly.find(modulePrefix(codes.name) + "scale") : nullptr;
    return scale != nullptr && scale->shape.size() >= 2 && !fp8Spec(scale->dtype) ? scale : nullptr;
}

} // namespace

void assembleDeepSeek(Assembly& assembly)
{
    for (const StoredTensor* codes : assembly.remaining()) {
        const DType dtype = codes->dtype;
        const bool holdsNibbles = dtype == DType::I8 || dtype == DType::U8 || dtype == DType::F4;
        if (codes->shape.size() < 2 || !(holdsNibbles || fp8Spec(dtype)) ||
            assembly.find(codes->name) == nullptr) {
            continue;
        }
        const StoredTensor* scale = deepSeekScale(assembly, *codes);
        if (holdsNibbles) {
            scale = scale != nullptr ? scale : assembly.find(codes->name + "_scale_inv");
            if (scale != nullptr && holdsExponents(*scale))
                ScaledWeight(assembly, *codes, scale, {Convention::DeepSeek, CodeType::Mxfp4}).addMxfp4();
        } else if (scale != nullptr) {
            ScaledWeight weight(assembly, *codes, scale, {Convention::DeepSeek, CodeType::Fp8});
            weight.relabelScale(DType::F8E8M0);
            weight.expectTiling({ScaleSpan::Block, declaredFp8Block(assembly).value_or(usualFp8Block)});
            weight.addFp8();
        }
    }
}

} // namespace quantloupe
