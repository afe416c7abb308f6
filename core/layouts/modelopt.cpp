// NVIDIA's Model Optimizer: `weight` with `weight_scale`, and for NVFP4 `weight_scale_2`, which multiplies.

#include "core/base/text.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"
#include "core/layouts/settings.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

bool isReadAlgorithm(const std::string& name)
{
    return isAmong(lowercase(name), {"", "fp8", "fp8_per_channel_per_token", "nvfp4", "w4a16_nvfp4", "mxfp8",
                                     "fp8_pb_wo", "fp8_block_scales", "mixed_precision"});
}

bool declaresModelOpt(const Assembly& assembly)
{
    return assembly.declared() == Convention::ModelOpt || mixesModelOptWithFp8(assembly.config());
}

/// The scales of FP8_PB_WO are labelled [blocks, 1, blocks, 1].
StoredTensor withoutBlockAxes(StoredTensor scale)
{
    if (scale.shape.size() == 4 && scale.shape[1] == 1 && scale.shape[3] == 1)
        scale.shape = {scale.shape[0], scale.shape[2]};
    return scale;
}

/// Stacked experts have no `.weight`, and their scale is `gate_up_proj_weight_scale`.
const StoredTensor* modelOptScale(const Assembly& assembly, const StoredTensor& codes)
{
    return assembly.find(codes.name + (leafName(codes.name) == "weight" ? "_scale" : "_weight_scale"));
}

void addModelOptFp8(Assembly& assembly, const StoredTensor& codes, const StoredTensor& labelled)
{
    const StoredTensor scale = codes.shape.size() == 2 ? withoutBlockAxes(labelled) : labelled;
    const std::string algorithm = lowercase(configString(assembly.quantization(), "quant_algo"));
    ScaledWeight weight(assembly, codes, &scale,
                        {Convention::ModelOpt, holdsExponents(scale) ? CodeType::Mxfp8 : CodeType::Fp8});
    if (holdsExponents(scale)) {
        weight.addMxfp8();
        return;
    }
    std::vector tilings{tensorTiling, channelTiling};
    if (algorithm == "fp8_per_channel_per_token" && codes.shape.size() == 2)
        tilings = {channelTiling};
    else if (isAmong(algorithm, {"fp8_pb_wo", "fp8_block_scales"}) || scale.shape != labelled.shape)
        tilings = {blockTiling};
    else if (isAmong(algorithm, {"", "mixed_precision"}))
        tilings.push_back(blockTiling);
    weight.expectTiling(tilings);
    weight.addFp8();
}

/// ComfyUI has the same names for other bytes. Its scales are padded to multiples of 128x4, so one grid
/// that is not shows whose file this is. Exports that are meant for ComfyUI are swizzled or not at will.
bool areScalesRowMajor(const Assembly& assembly, std::span<const StoredTensor* const> weights)
{
    if (declaresModelOpt(assembly) && !assembly.metadata().contains("_quantization_metadata"))
        return true;
    return std::ranges::any_of(weights, [&](const StoredTensor* codes) {
        const StoredTensor* scale = modelOptScale(assembly, *codes);
        return scale != nullptr && scale->shape.size() == 2 &&
               (scale->shape[0] % 128 != 0 || scale->shape[1] % 4 != 0);
    });
}

void addModelOptNvfp4(Assembly& assembly, const StoredTensor& codes, bool isRowMajor)
{
    ScaledWeight weight(assembly, codes, modelOptScale(assembly, codes),
                        {Convention::ModelOpt, CodeType::Nvfp4});
    weight.expectNibbles();
    if (!isRowMajor) {
        weight.refuse(FindingCode::UnknownLayout,
                      "nothing says whether its NVFP4 scales are in ModelOpt's order or "
                      "swizzled as ComfyUI's are");
    }
    if (weight.scale().dtype != DType::F8E4M3) {
        weight.refuse(FindingCode::ScaleType,
                      "its scale is " + std::string(dtypeName(weight.scale().dtype)) + ", and not F8_E4M3");
    }
    weight.expectTiling(nvfp4Tiling);
    weight.addE2m1(weight.withTensorScale(weight.scales(), "weight_scale_2", false));
}

} // namespace

bool mixesModelOptWithFp8(const Config& config)
{
    const Config& settings = quantizationSettings(config);
    return declaredConvention(config) == Convention::Fp8 &&
           (configString(configMember(settings, "producer"), "name") == "modelopt" ||
            !configString(settings, "quant_algo").empty());
}

std::string unreadModelOptVariant(const Assembly& assembly)
{
    if (!declaresModelOpt(assembly))
        return {};
    std::vector names{configString(assembly.quantization(), "quant_algo")};
    for (const Config& layer : configMember(assembly.quantization(), "quantized_layers"))
        names.push_back(configString(layer, "quant_algo"));
    const auto unread = std::ranges::find_if_not(names, isReadAlgorithm);
    return unread == names.end() ? "" : "ModelOpt's " + excerpt(*unread);
}

void assembleModelOpt(Assembly& assembly)
{
    const bool isDeclared = assembly.declared() == Convention::ModelOpt;
    std::vector<const StoredTensor*> nvfp4;
    for (const StoredTensor* codes : assembly.remaining()) {
        if (codes->dtype == DType::U8 && leafName(codes->name) == "weight") {
            if (assembly.find(codes->name + "_scale_2") != nullptr ||
                (isDeclared && modelOptScale(assembly, *codes) != nullptr)) {
                nvfp4.push_back(codes);
            }
        } else if (isDeclared && fp8Spec(codes->dtype) && assembly.find(codes->name) != nullptr) {
            if (const StoredTensor* scale = modelOptScale(assembly, *codes))
                addModelOptFp8(assembly, *codes, *scale);
        }
    }
    const bool isRowMajor = areScalesRowMajor(assembly, nvfp4);
    for (const StoredTensor* codes : nvfp4)
        addModelOptNvfp4(assembly, *codes, isRowMajor);
}

} // namespace quantloupe
