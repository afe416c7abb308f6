// Mistral's own naming: FP8 in `weight`, with `qscale_weight`, which multiplies.

#include "core/layouts/fp8.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"
#include "core/layouts/weight_arrays.h"

namespace quantloupe {

void assembleMistral(Assembly& assembly)
{
    for (const std::string& module : modulesWith(assembly, {"qscale_weight"})) {
        const StoredTensor* codes = assembly.find(module + "weight");
        if (codes == nullptr)
            continue;
        ScaledWeight weight(assembly, *codes, assembly.find(module + "qscale_weight"),
                            {Convention::Mistral, CodeType::Fp8});
        weight.expectCodes(DType::F8E4M3);
        weight.relabelScale(DType::F8E8M0);
        if (const std::optional<Extent> block = declaredFp8Block(assembly))
            weight.expectTiling({ScaleSpan::Block, *block});
        else
            weight.expectTiling(std::array{tensorTiling, channelTiling, blockTiling});
        weight.addFp8();
    }
}

} // namespace quantloupe
