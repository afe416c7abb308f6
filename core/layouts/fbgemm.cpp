// fbgemm's FP8, with a scale for each output channel.

#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

namespace quantloupe {
namespace {

/// Llama 4's experts are [experts, in, out]. The scale of `gate_up_proj`, [experts, 1, out], gives them away.
bool isFbgemmExperts(const Assembly& assembly, const StoredTensor& codes)
{
    if (codes.shape.size() != 3 || !isInExpertsModule(codes.name))
        return false;
    const StoredTensor* gate = assembly.find(gateUpStackBeside(codes.name));
    const StoredTensor* scale = assembly.find(gateUpStackBeside(codes.name) + "_scale");
    return assembly.declared() == Convention::Fbgemm ||
           (gate != nullptr && scale != nullptr && gate->shape.size() == 3 && gate->shape[2] > 1 &&
            scale->shape == Shape{gate->shape[0], 1, gate->shape[2]});
}

void addFbgemmWeight(Assembly& assembly, const StoredTensor& codes, StoredTensor scale, bool isExperts)
{
    // The scale of `down_proj` is labelled [experts, out, 1], though its outputs are columns too.
    if (isExperts && scale.shape == Shape{codes.shape[0], codes.shape[2], 1})
        std::swap(scale.shape[1], scale.shape[2]);
    ScaledWeight weight(assembly, codes, &scale, {Convention::Fbgemm, CodeType::Fp8});
    weight.info().inputsFirst = isExperts;
    weight.expectTiling(isExperts ? ScaleTiling{ScaleSpan::Channel, channelTiling.tile.transposed()}
                                  : channelTiling);
    weight.addFp8();
}

} // namespace

void assembleFbgemm(Assembly& assembly)
{
    const bool isDeclared = assembly.declared() == Convention::Fbgemm;
    // Experts are told by their siblings, so all are found before any is taken.
    std::vector<std::pair<const StoredTensor*, bool>> weights;
    for (const StoredTensor* codes : assembly.remaining()) {
        if (!fp8Spec(codes->dtype))
            continue;
        if (const bool isExperts = isFbgemmExperts(assembly, *codes); isExperts || isDeclared)
            weights.emplace_back(codes, isExperts);
    }
    for (const auto& [codes, isExperts] : weights) {
        const StoredTensor* scale = assembly.find(codes->name + "_scale");
        if (scale != nullptr && assembly.find(codes->name) != nullptr)
            addFbgemmWeight(assembly, *codes, *scale, isExperts);
    }
}

} // namespace quantloupe
