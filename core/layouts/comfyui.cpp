// ComfyUI's single files. The older form has `scale_weight` and a marker `scaled_fp8`. The current one has
// `weight_scale`, and names each layer's format in its `comfy_quant` or in the file's metadata.

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"
#include "core/layouts/weight_arrays.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr std::uint64_t maxComfyDescriptorBytes = 4096;

/// cuBLAS keeps scales in blocks of 128x4, each stored as [32 rows, 4 bands of rows, 4 columns].
constexpr Extent swizzleBlock{128, 4};

GridReader swizzledGrid(const StoredTensor& array, Extent blocks)
{
    const GridReader stored = floatGrid(array, {blocks.rows, blocks.cols * swizzleBlock.area()});
    return [stored](const Rect& tiles, float* out) {
        const Rect touched = tiles.inTiles(swizzleBlock);
        const Rect part = touched.inElements({1, swizzleBlock.area()});
        std::vector<float> scales(part.area());
        stored(part, scales.data());
        for (std::int64_t row = tiles.row; row < tiles.endRow(); ++row) {
            const float* line =
                &scales[(((row / 128) - touched.row) * part.cols) + (row % 32 * 16) + (row % 128 / 32 * 4)];
            for (std::int64_t col = tiles.col; col < tiles.endCol(); ++col)
                *out++ = line[(((col / 4) - touched.col) * swizzleBlock.area()) + (col % 4)];
        }
    };
}

void addComfyNvfp4(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale)
{
    ScaledWeight weight(assembly, codes, scale, {Convention::ComfyUi, CodeType::Nvfp4, ScaleSpan::Group});
    weight.expectNibbles();
    weight.relabelScale(DType::F8E4M3);
    const Extent blocks = weight.info().storedExtent().inTiles(nvfp4Tiling.tile).inTiles(swizzleBlock);
    const Shape padded{blocks.rows * swizzleBlock.rows, blocks.cols * swizzleBlock.cols};
    if (codes.shape.size() != 2 || weight.scale().shape != padded || weight.scale().dtype != DType::F8E4M3) {
        weight.refuse(
            FindingCode::ScaleShape,
            fmt::format("its scale is {} {}, but a weight of {} with swizzled scales needs F8_E4M3 {}",
                        dtypeName(weight.scale().dtype), shapeText(weight.scale().shape),
                        shapeText(weight.info().shape), shapeText(padded)),
            {shapeText(padded), shapeText(weight.scale().shape)});
    }
    weight.setTile(nvfp4Tiling.tile);
    GridReader scales = weight.isSound() ? swizzledGrid(weight.scale(), blocks) : GridReader();
    weight.addE2m1(weight.withTensorScale(std::move(scales), "weight_scale_2", false), FieldOrder::HighFirst);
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
            fmt::format("quantloupe does not read ComfyUI's format \"{}\"", excerpt(format)));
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
