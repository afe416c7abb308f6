// SGLang's `w8a8_int8`: I8 in `weight`, with a `weight_scale` for each output channel.

#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

namespace quantloupe {

void assembleSglangInt8(Assembly& assembly)
{
    if (assembly.declared() != Convention::Sglang)
        return;
    for (const StoredTensor* codes : assembly.remaining()) {
        if (codes->dtype != DType::I8 || leafName(codes->name) != "weight")
            continue;
        ScaledWeight weight(assembly, *codes, assembly.find(codes->name + "_scale"),
                            {Convention::Sglang, CodeType::Int8});
        for (const char* leaf : {"weight_offset", "weight_zero_point"}) {
            if (weight.takeArray(leaf) != nullptr)
                weight.refuse(FindingCode::UnknownLayout, "it has zero points, and w8a8_int8 is symmetric");
        }
        weight.expectTiling(channelTiling);
        weight.add(weight.bytePacking(signedCodebook(8), weight.scales()));
    }
}

} // namespace quantloupe
