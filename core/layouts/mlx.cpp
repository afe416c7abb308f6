// MLX: each row of `weight` is a stream of codes in U32 words. In the affine mode it has `scales` and
// `biases`; in the others, `scales` alone, as bytes. Its configs have no quant_method.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/layout.h"
#include "core/layouts/readers.h"
#include "core/layouts/settings.h"
#include "core/layouts/weight_arrays.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

struct MlxMode {
    std::string_view name;
    CodeType codes;
    std::int64_t bits;
    std::int64_t groupSize;
    std::string_view codeFormat;  ///< Empty for integers.
    DType scaleType = DType::F32; ///< What the bytes of `scales` are, where the codes are floats.
};

/// With the sizes that MLX takes when none are given.
constexpr std::array<MlxMode, 4> mlxModes{{
    {"affine", CodeType::AffineIntegers, 4, 64, ""},
    {"mxfp4", CodeType::Mxfp4, 4, 32, "e2m1", DType::F8E8M0},
    {"nvfp4", CodeType::Nvfp4, 4, 16, "e2m1", DType::F8E4M3},
    {"mxfp8", CodeType::Mxfp8, 8, 32, "e4m3", DType::F8E8M0},
}};
constexpr std::array mlxWidths{2, 3, 4, 5, 6, 8};

const Config& mlxSettings(const Assembly& assembly)
{
    static const Config none;
    for (const Config* settings :
         {&configMember(assembly.config(), "quantization"),
          &configMember(configMember(assembly.config(), "text_config"), "quantization"),
          assembly.declared() == Convention::None ? &assembly.quantization() : &none}) {
        if (settings->contains("bits") && settings->contains("group_size"))
            return *settings;
    }
    return none;
}

/// A layer's own settings replace the model's whole: without a mode they are affine.
MlxMode declaredMlxMode(const Config& model, std::string_view module)
{
    const Config& own = configMember(model, module.substr(0, module.size() - 1));
    const Config& settings = own.is_object() ? own : model;
    requireKnownVariant(settings, "MLX", "mode", {"affine", "mxfp4", "nvfp4", "mxfp8"});
    const auto* named =
        std::ranges::find(mlxModes, lowercase(configString(settings, "mode")), &MlxMode::name);
    MlxMode mode = named != mlxModes.end() ? *named : mlxModes.front();
    const std::int64_t bits = declaredSize(settings, {"bits"}).value_or(mode.bits);
    mode.groupSize = declaredSize(settings, {"group_size"}).value_or(mode.groupSize);
    const bool hasWidth =
        mode.codeFormat.empty() ? std::ranges::find(mlxWidths, bits) != mlxWidths.end() : bits == mode.bits;
    if (!hasWidth || mode.groupSize < 1) {
        throw inputError("The quantization config declares MLX's {} mode with {} bits in groups of {}, which "
                         "quantloupe does not read.",
                         mode.name, bits, mode.groupSize);
    }
    mode.bits = bits;
    return mode;
}

/// Shapes give only the bits in a group: 4 bits in groups of 64 look like 8 in groups of 32.
MlxMode inferMlxMode(const StoredTensor& codes, const StoredTensor& scales)
{
    std::vector<MlxMode> modes(mlxModes.begin() + 1, mlxModes.end());
    if (scales.dtype != DType::U8) {
        modes.clear();
        for (const int bits : mlxWidths) {
            for (const int groupSize : {32, 64, 128})
                modes.push_back({"affine", CodeType::AffineIntegers, bits, groupSize, ""});
        }
    }
    std::erase_if(modes, [&](const MlxMode& mode) {
        return elementCount(scales.shape) * mode.bits * mode.groupSize != elementCount(codes.shape) * 32;
    });
    if (modes.empty()) {
        throw Misfit(FindingCode::ScaleShape,
                     fmt::format("its words are {} and its scales {}, which fits no mode of MLX",
                                 shapeText(codes.shape), shapeText(scales.shape)));
    }
    if (modes.size() > 1) {
        throw Misfit(FindingCode::MissingConfig,
                     fmt::format("it may be {} bits in groups of {} or {} bits in groups of {}, and no "
                                 "config.json says which",
                                 modes[0].bits, modes[0].groupSize, modes[1].bits, modes[1].groupSize));
    }
    return modes.front();
}

Packing mlxPacking(const WeightArrays& arrays, const std::optional<MlxMode>& declared, TensorInfo& info)
{
    const StoredTensor& codes = arrays.require("weight", DType::U32);
    const MlxMode mode = declared ? *declared : inferMlxMode(codes, arrays.require("scales"));
    info.setEncoding({Convention::Mlx, mode.codes, ScaleSpan::Group});
    if (codes.shape.back() * 32 % (mode.bits * mode.groupSize) != 0) {
        throw Misfit(FindingCode::ScaleShape,
                     fmt::format("its rows of {} words are not whole groups of {} {}-bit codes",
                                 codes.shape.back(), mode.groupSize, mode.bits));
    }
    if (arrays.find("global_scale") != nullptr)
        throw Misfit(FindingCode::ScaleType, "it has a global_scale, which is not read for MLX");
    info.shape.back() = codes.shape.back() * 32 / mode.bits;
    Shape gridShape = info.shape;
    gridShape.back() /= mode.groupSize;
    const std::string reason = fmt::format("a {}-bit weight of {} in groups of {}", mode.bits,
                                           shapeText(info.shape), mode.groupSize);

    // Rows hold whole groups, so this is right for experts whether or not they count as a stack.
    const Extent matrix = info.storedExtent();
    const Extent tile{1, mode.groupSize};
    const auto gridOf = [&](const StoredTensor& array) {
        requireShape(array, gridShape, reason);
        return floatGrid(array, matrix.inTiles(tile));
    };
    const auto bits = static_cast<int>(mode.bits);
    Packing packing{
        .codes = bitRows(codes, matrix.rows, matrix.cols * bits / 8, bits), .codeBits = bits, .tile = tile};
    if (mode.codeFormat.empty()) {
        packing.codebook = unsignedCodebook();
        packing.scales = gridOf(arrays.requireFloats("scales"));
        packing.biases = gridOf(arrays.requireFloats("biases"));
        return packing;
    }
    StoredTensor scales = arrays.require("scales", DType::U8);
    if (arrays.find("biases") != nullptr)
        throw Misfit(FindingCode::ScaleType, fmt::format("it has biases, which {} has not", mode.name));
    scales.dtype = mode.scaleType;
    packing.codebook = floatCodebook(mode.codeFormat);
    packing.scales = gridOf(scales);
    return packing;
}

} // namespace

void assembleMlx(Assembly& assembly)
{
    const Config& settings = mlxSettings(assembly);
    for (const StoredTensor* codes : assembly.remaining()) {
        if (codes->dtype != DType::U32 || codes->shape.size() < 2 || leafName(codes->name) != "weight")
            continue;
        const std::string module = modulePrefix(codes->name);
        if (settings.is_null() && assembly.find(module + "scales") == nullptr)
            continue;
        const auto declared =
            settings.is_null() ? std::nullopt : std::optional(declaredMlxMode(settings, module));
        WeightArrays arrays(assembly, codes->name, module,
                            {Convention::Mlx, CodeType::AffineIntegers, ScaleSpan::Group});
        arrays.take({"weight", "scales", "biases", "global_scale"});
        arrays.add([&](TensorInfo& info) { return mlxPacking(arrays, declared, info); });
    }
}

} // namespace quantloupe
