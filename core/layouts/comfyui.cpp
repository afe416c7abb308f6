// ComfyUI's single files. The older form has `scale_weight` and a marker `scaled_fp8`. The current one has
// `weight_scale`, and names each layer's format in its `comfy_quant` or in the file's metadata.

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/rotated.h"
#include "core/layouts/swizzled_scales.h"
#include "core/layouts/weight_arrays.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr std::uint64_t maxComfyDescriptorBytes = 4096;

void addComfyNvfp4(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale)
{
    ScaledWeight weight(assembly, codes, scale, {Convention::ComfyUi, CodeType::Nvfp4});
    weight.expectNibbles();
    GridReader scales = swizzledScales(weight, nvfp4Tiling, DType::F8E4M3);
    weight.addE2m1(weight.withTensorScale(std::move(scales), "weight_scale_2", false), FieldOrder::HighFirst);
}

void addComfyMxfp8(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale)
{
    ScaledWeight weight(assembly, codes, scale, {Convention::ComfyUi, CodeType::Mxfp8});
    weight.relabelCodes(DType::F8E4M3);
    weight.expectCodes(DType::F8E4M3);
    weight.add(weight.bytePacking(floatCodebook("e4m3"), swizzledScales(weight, mxTiling, DType::F8E8M0)));
}

/// ComfyUI looks for a layer's settings beside its format, and then under `params`.
const Config& comfySetting(const Config& layer, std::string_view key)
{
    const Config& value = configMember(layer, key);
    return value.is_null() ? configMember(configMember(layer, "params"), key) : value;
}

/// How many columns ConvRot rotated together; nothing if the layer is not rotated.
std::optional<std::int64_t> comfyRotation(ScaledWeight& weight, const Config& layer)
{
    constexpr std::int64_t usualGroup = 256;
    const Config& isRotated = comfySetting(layer, "convrot");
    if (isRotated.is_null() || isRotated == false || isRotated == 0)
        return std::nullopt;
    const Config& size = comfySetting(layer, "convrot_groupsize");
    std::int64_t group = size.is_null() ? usualGroup : 0;
    if (size.is_number_unsigned() && size <= INT32_MAX)
        group = size;
    const Shape& shape = weight.info().shape;
    if (shape.size() != 2 || !isHadamardGroup(group) || shape.back() % group != 0) {
        weight.refuse(
            FindingCode::CodesShape,
            fmt::format("it is {} and rotated in groups of {}, but the group size must be a power of 4 "
                        "that divides a matrix's rows",
                        shapeText(shape),
                        size.is_null() ? std::to_string(group) : excerpt(configText(size, -1))));
    }
    return group;
}

void addComfyInt8(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale,
                  const Config& layer)
{
    ScaledWeight weight(assembly, codes, scale, {Convention::ComfyUi, CodeType::Int8});
    weight.expectCodes(DType::I8);
    weight.expectTiling(std::array{tensorTiling, channelTiling});
    const std::optional<std::int64_t> group = comfyRotation(weight, layer);
    Packing packing = weight.bytePacking(signedCodebook(8), weight.scales());
    if (group && weight.isSound())
        assembly.add(std::make_shared<RotatedTensor>(weight.info(), std::move(packing), *group));
    else
        weight.add(std::move(packing));
}

void addComfyFp8(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale, DType dtype,
                 Convention convention)
{
    ScaledWeight weight(assembly, codes, scale, {convention, CodeType::Fp8});
    weight.relabelCodes(dtype);
    if (!fp8Spec(weight.codes().dtype)) {
        weight.refuse(FindingCode::OrphanScale,
                      fmt::format("it is {} and not FP8, yet it has a scale", dtypeName(codes.dtype)));
    }
    weight.expectTiling(std::array{channelTiling, tensorTiling});
    weight.addFp8();
}

void addComfyLayer(Assembly& assembly, const StoredTensor& codes, const Config& layer)
{
    const std::string format =
        lowercase(layer.is_string() ? layer.get<std::string>() : configString(layer, "format"));
    const StoredTensor* scale = assembly.find(codes.name + "_scale");
    if (scale == nullptr && isComputeType(codes.dtype))
        return;
    if (format == "float8_e4m3fn" || format == "float8_e5m2") {
        addComfyFp8(assembly, codes, scale, format == "float8_e5m2" ? DType::F8E5M2 : DType::F8E4M3,
                    Convention::ComfyUi);
    } else if (format == "nvfp4") {
        addComfyNvfp4(assembly, codes, scale);
    } else if (format == "mxfp8") {
        addComfyMxfp8(assembly, codes, scale);
    } else if (format == "int8_tensorwise") {
        addComfyInt8(assembly, codes, scale, layer);
    } else {
        TensorInfo info = assembly.describe(codes);
        info.setEncoding({Convention::ComfyUi});
        assembly.take(codes);
        for (const char* suffix : {"_scale", "_scale_2"}) {
            if (const StoredTensor* part = assembly.find(codes.name + suffix))
                assembly.take(*part);
        }
        assembly.addUnreadable(
            std::move(info), FindingCode::UnknownLayout,
            format.empty()
                ? "its settings name no format, so ComfyUI refuses it"
                : fmt::format("quantloupe does not read ComfyUI's format \"{}\"", excerpt(format)));
    }
}

Config readComfyDescriptor(const StoredTensor& array)
{
    const std::string source = fmt::format("{} in {}", excerpt(array.name), array.source->name());
    if (array.bytes() > maxComfyDescriptorBytes) {
        throw readObstacle("{} is {}, past the limit of {}.", source, bytesText(array.bytes()),
                           bytesText(maxComfyDescriptorBytes));
    }
    return parseConfig(array.source->readText(array.offset, array.bytes()), source);
}

/// ModelOpt writes the same key, with a config of its own, for bytes in its own order.
Config comfyLayers(const Assembly& assembly)
{
    const auto text = assembly.metadata().find("_quantization_metadata");
    if (text == assembly.metadata().end() || assembly.declared() == Convention::ModelOpt ||
        assembly.metadata().contains("quantization_config")) {
        return {};
    }
    return configMember(parseConfig(text->second, "The metadata _quantization_metadata"), "layers");
}

/// The metadata may leave out a prefix such as `model.diffusion_model.`.
const Config& comfyLayer(const Config& layers, std::string_view weight)
{
    constexpr int maxPrefixSegments = 4;
    std::string_view module = weight.substr(0, weight.rfind('.'));
    for (int cut = 0; cut < maxPrefixSegments && !layers.contains(module); ++cut)
        module.remove_prefix(module.find('.') + 1);
    return configMember(layers, module);
}

/// Converters give a scale of 1 to layers that they leave as they were.
bool isUnitScale(const StoredTensor& scale)
{
    float value = 0;
    if (elementCount(scale.shape) == 1 && isComputeType(scale.dtype))
        floatGrid(scale, {1, 1})({0, 0, 0, 1, 1}, &value);
    return value == 1;
}

} // namespace

bool isOldComfyUiMarker(const StoredTensor& array)
{
    return leafName(array.name) == "scaled_fp8" && elementCount(array.shape) <= 2;
}

void assembleComfyUi(Assembly& assembly)
{
    const Config layers = comfyLayers(assembly);
    if (layers.is_null() && modulesWith(assembly, {"scaled_fp8", "comfy_quant", "scale_weight"}).empty())
        return;
    for (const StoredTensor* array : assembly.remaining()) {
        const std::string_view leaf = leafName(array->name);
        if (isOldComfyUiMarker(*array))
            assembly.take(*array);
        if (leaf != "weight")
            continue;
        const std::string module = modulePrefix(array->name);
        if (const StoredTensor* descriptor = assembly.find(module + "comfy_quant")) {
            assembly.take(*descriptor);
            addComfyLayer(assembly, *array, readComfyDescriptor(*descriptor));
        } else if (const StoredTensor* scale = assembly.find(module + "scale_weight")) {
            if (isComputeType(array->dtype) && isUnitScale(*scale))
                assembly.take(*scale);
            else
                addComfyFp8(assembly, *array, scale, array->dtype, Convention::OldComfyUi);
        } else if (const Config& layer = comfyLayer(layers, array->name); !layer.is_null()) {
            addComfyLayer(assembly, *array, layer);
        }
    }
}

} // namespace quantloupe
