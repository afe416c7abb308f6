// FP8 as transformers and vLLM load it: `weight` with `weight_scale_inv` or `weight_scale`, and fused
// experts such as `gate_up_proj` with `gate_up_proj_scale_inv`. Either scale multiplies. A scale that is
// labelled U8 holds E8M0.

#include "core/layouts/fp8.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

void addFp8Weight(Assembly& assembly, const StoredTensor& codes, const StoredTensor& scale,
                  std::optional<Extent> declared)
{
    ScaledWeight weight(assembly, codes, &scale, {Convention::Fp8, CodeType::Fp8});
    if (declared.value_or(mxTiling.tile) == mxTiling.tile && holdsExponents(scale) &&
        codes.shape.size() >= 2 && scale.shape.size() >= 2 &&
        fitsTiles(weight.info(), scale.shape, mxTiling.tile)) {
        weight.setCodeType(CodeType::Mxfp8);
        weight.addMxfp8();
        return;
    }
    // Blocks come last, as they are what a misfit is measured against.
    std::vector<ScaleTiling> tilings;
    if (!declared && scale.name.ends_with("_inv"))
        tilings = {tensorTiling};
    else if (!declared)
        tilings = evidentTilings(weight.info(), scale.shape);
    tilings.push_back({ScaleSpan::Block, declared.value_or(usualFp8Block)});
    weight.relabelScale(DType::F8E8M0);
    weight.expectTiling(tilings);
    weight.addFp8();
}

} // namespace

std::optional<Extent> declaredFp8Block(const Assembly& assembly)
{
    const Config& size = configMember(assembly.quantization(), "weight_block_size");
    if (size.is_null())
        return std::nullopt;
    const auto isSide = [](const Config& side) {
        return side.is_number_unsigned() && side >= 1 && side <= INT32_MAX;
    };
    if (!size.is_array() || size.size() != 2 || !isSide(size[0]) || !isSide(size[1]))
        throw inputError("The weight_block_size in config.json is {}, and not two sizes.",
                         excerpt(configText(size, -1)));
    return Extent{size[0], size[1]};
}

void assembleFp8(Assembly& assembly)
{
    const std::optional<Extent> declared = declaredFp8Block(assembly);
    for (const StoredTensor* codes : assembly.remaining()) {
        if (!fp8Spec(codes->dtype) || assembly.find(codes->name) == nullptr)
            continue;
        const StoredTensor* scale = assembly.find(codes->name + "_scale_inv");
        scale = scale != nullptr ? scale : assembly.find(codes->name + "_scale");
        if (scale != nullptr)
            addFp8Weight(assembly, *codes, *scale, declared);
    }
}

} // namespace quantloupe
