// AMD's Quark: `weight` with `weight_scale`, in FP8 or MXFP4. A weight takes the declared scheme that its
// arrays fit, since schemes may be given to Python classes, which no file records.

#include "core/base/text.h"
#include "core/formats/number_format.h"
#include "core/layouts/declared_rounding.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Each has a `weight`, a `bias` and `input_tensors`, any of which may be null.
std::vector<const Config*> quarkSchemes(const Config& settings)
{
    std::vector schemes{&configMember(settings, "global_quant_config")};
    for (const char* key : {"layer_quant_config", "layer_type_quant_config"}) {
        for (const Config& scheme : configMember(settings, key))
            schemes.push_back(&scheme);
    }
    return schemes;
}

/// Nothing if the scales run along an axis that is not read.
std::optional<ScaleTiling> quarkTiling(const Config& weight)
{
    const auto isSide = [](const Config& side) {
        return side.is_number_unsigned() && side >= 1 && side <= INT32_MAX;
    };
    const std::string scheme = configString(weight, "qscheme");
    const Config& axis = configMember(weight, "ch_axis");
    const Config& group = configMember(weight, "group_size");
    const Config& block = configMember(weight, "block_size");
    if (scheme == "per_tensor")
        return tensorTiling;
    if (scheme == "per_channel" && (axis.is_null() || axis == 0 || axis == -2))
        return channelTiling;
    if (scheme == "per_group" && (axis.is_null() || axis == 1 || axis == -1) && isSide(group))
        return ScaleTiling{ScaleSpan::Group, {1, group}};
    if (scheme == "per_block" && block.is_array() && block.size() == 2 && std::ranges::all_of(block, isSide))
        return ScaleTiling{ScaleSpan::Block, {block[0], block[1]}};
    return std::nullopt;
}

bool isQuarkFp8(const Config& weight)
{
    return isAmong(configString(weight, "dtype"), {"fp8_e4m3", "fp8_e5m2"});
}

std::string unreadQuarkScheme(const Config& scheme)
{
    const Config& weight = configMember(scheme, "weight");
    const std::string type = configString(weight, "dtype");
    const std::string scaleFormat = configString(weight, "scale_format");
    if (!configMember(scheme, "bias").is_null())
        return "Quark's quantized biases";
    if (weight.is_null() || isAmong(type, {"bfloat16", "float16"}))
        return {};
    if (weight.is_array())
        return "Quark's two stages (NVFP4, or INT4 over FP8)";
    if (type == "fp4")
        return scaleFormat == "e8m0" && quarkTiling(weight) == mxTiling ? "" : "Quark's fp4 other than MXFP4";
    if (!isQuarkFp8(weight))
        return "Quark's " + excerpt(type);
    if (scaleFormat == "e5m3")
        return "Quark's e5m3 scales";
    return quarkTiling(weight) ? "" : "Quark's FP8 with scales along another axis";
}

std::vector<ScaleTiling> quarkFp8Tilings(const Config& settings)
{
    // With more, a config could make each weight slow to assemble.
    constexpr std::size_t mostTilings = 64;
    std::vector<ScaleTiling> tilings;
    for (const Config* scheme : quarkSchemes(settings)) {
        const Config& weight = configMember(*scheme, "weight");
        const std::optional<ScaleTiling> tiling = isQuarkFp8(weight) ? quarkTiling(weight) : std::nullopt;
        if (tiling && tilings.size() < mostTilings && std::ranges::find(tilings, *tiling) == tilings.end())
            tilings.push_back(*tiling);
    }
    return tilings;
}

void addQuarkFp8(Assembly& assembly, const StoredTensor& codes, const StoredTensor& scale,
                 std::span<const ScaleTiling> tilings)
{
    ScaledWeight weight(assembly, codes, &scale, {Convention::Quark, CodeType::Fp8});
    weight.relabelScale(DType::F8E8M0);
    weight.expectTiling(tilings);
    if (holdsExponents(scale) && weight.tile() == mxTiling.tile)
        weight.setCodeType(CodeType::Mxfp8);
    weight.addFp8();
}

} // namespace

std::string unreadQuarkVariant(const Assembly& assembly)
{
    if (assembly.declared() != Convention::Quark)
        return {};
    const Config& settings = assembly.quantization();
    if (configString(configMember(settings, "export"), "weight_format") == "fake_quantized")
        return "Quark's fake_quantized format";
    const auto hasInMemoryName = [](const StoredTensor* array) {
        return array->name.ends_with(".weight_quantizer.scale");
    };
    if (std::ranges::any_of(assembly.remaining(), hasInMemoryName))
        return "Quark's names for scales in memory (weight_quantizer.scale)";
    for (const Config* scheme : quarkSchemes(settings)) {
        if (std::string variant = unreadQuarkScheme(*scheme); !variant.empty())
            return variant;
    }
    return declaredOnlineTransform(assembly.config());
}

void assembleQuark(Assembly& assembly)
{
    if (assembly.declared() != Convention::Quark)
        return;
    const std::vector<ScaleTiling> tilings = quarkFp8Tilings(assembly.quantization());
    for (const StoredTensor* codes : assembly.remaining()) {
        const StoredTensor* scale =
            leafName(codes->name) == "weight" ? assembly.find(codes->name + "_scale") : nullptr;
        if (scale == nullptr)
            continue;
        if (codes->dtype == DType::U8 || codes->dtype == DType::F4)
            ScaledWeight(assembly, *codes, scale, {Convention::Quark, CodeType::Mxfp4}).addMxfp4();
        else if (fp8Spec(codes->dtype) && !tilings.empty())
            addQuarkFp8(assembly, *codes, *scale, tilings);
    }
}

} // namespace quantloupe
