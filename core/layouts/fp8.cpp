// FP8 as transformers and vLLM load it: `weight` with `weight_scale_inv` or `weight_scale`, and fused
// experts such as `gate_up_proj` with `gate_up_proj_scale_inv`. Either scale multiplies.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/scaled_fp8.h"

#include <quantloupe/fp8_block_dequant.h>

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr Extent usualBlock{Fp8BlockDequant::blockSize, Fp8BlockDequant::blockSize};

/// The block size is never guessed from shapes: 130 rows would make it 65.
std::optional<Extent> declaredBlock(const Assembly& assembly)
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

Shape blockGrid(const TensorInfo& weight, Extent block)
{
    const Extent grid = weight.storedExtent().inTiles(block);
    return weight.shape.size() == 3 ? Shape{weight.matrices(), grid.rows, grid.cols}
                                    : Shape{grid.rows, grid.cols};
}

bool fitsBlocks(const TensorInfo& weight, const StoredTensor& scale, Extent block)
{
    if (weight.shape.size() == 2 && block == usualBlock)
        return Fp8BlockDequant::isBlockScale({.shape = weight.shape}, {.shape = scale.shape});
    return scale.shape == blockGrid(weight, block);
}

bool fitsMatrices(const TensorInfo& weight, const StoredTensor& scale)
{
    return Fp8BlockDequant::isTensorScale({.shape = scale.shape}) ||
           (elementCount(scale.shape) == weight.matrices() && scale.shape.front() == weight.matrices());
}

void addFp8Weight(Assembly& assembly, const StoredTensor& codes, const StoredTensor& scale,
                  std::optional<Extent> declared)
{
    TensorInfo info = assembly.describe(codes);
    info.quantized = true;
    info.storedBytes += scale.bytes();

    const Extent block = declared.value_or(usualBlock);
    const Extent matrix = info.storedExtent();
    const bool isOneBlock = matrix.inTiles(block).area() == 1;
    const bool perMatrix = fitsMatrices(info, scale) && (!declared || isOneBlock);
    const bool perBlock = fitsBlocks(info, scale, block);
    info.layout = perMatrix && !declared ? "fp8-tensor" : "fp8-block";

    if (!isFloat(scale.dtype) || !canWiden(scale.dtype)) {
        assembly.addUnreadable(std::move(info), "scale-type",
                               fmt::format("its scale is {}, and not a float", dtypeName(scale.dtype)));
    } else if (perBlock || perMatrix) {
        const Extent whole{std::max<std::int64_t>(matrix.rows, 1), std::max<std::int64_t>(matrix.cols, 1)};
        assembly.add(
            std::make_shared<ScaledFp8Tensor>(std::move(info), codes, scale, perBlock ? block : whole));
    } else {
        std::string cause = fmt::format("its scale is {}, but a weight of {} in blocks of {}x{} needs {}",
                                        shapeText(scale.shape), shapeText(info.shape), block.rows, block.cols,
                                        shapeText(blockGrid(info, block)));
        assembly.addUnreadable(std::move(info), "scale-shape", std::move(cause));
    }
}

/// They concern activations and the KV cache, so they are part of no weight. A vector under one of these
/// names is a learned parameter, unless it has an entry for each expert.
bool isActivationScale(const StoredTensor& stored)
{
    constexpr std::array leaves{"input_scale", "output_scale", "activation_scale", "q_scale",
                                "k_scale",     "v_scale",      "kv_scale",         "prob_scale"};
    const std::string_view leaf = leafName(stored.name);
    return (std::ranges::find(leaves, leaf) != leaves.end() || leaf.ends_with("_activation_scale")) &&
           (elementCount(stored.shape) == 1 || modulePrefix(stored.name).ends_with("experts."));
}

/// A weight that is not FP8 and still has its scale was upcast without it, or scaled twice: nobody can tell.
void addOrphanScale(Assembly& assembly, const StoredTensor& scale)
{
    assembly.take(scale);
    if (const StoredTensor* weight = assembly.find(scale.name.substr(0, scale.name.rfind("_scale")))) {
        assembly.take(*weight);
        assembly.addUnreadable(assembly.describe(*weight), "orphan-scale",
                               fmt::format("it is {} and not FP8, yet it has the scale {}",
                                           dtypeName(weight->dtype), scale.name));
    } else if (!assembly.isLoneShard()) {
        assembly.addFinding({"orphan-scale", Severity::Error, scale.name,
                             fmt::format("{} is the scale of no weight.", scale.name)});
    }
}

} // namespace

void assembleFp8(Assembly& assembly)
{
    const std::optional<Extent> declared = declaredBlock(assembly);
    bool found = false;
    for (const StoredTensor* codes : assembly.remaining()) {
        if (!fp8Spec(codes->dtype) || assembly.find(codes->name) == nullptr)
            continue;
        const StoredTensor* scale = assembly.find(codes->name + "_scale_inv");
        scale = scale != nullptr ? scale : assembly.find(codes->name + "_scale");
        if (scale == nullptr)
            continue;
        assembly.take(*codes);
        assembly.take(*scale);
        addFp8Weight(assembly, *codes, *scale, declared);
        found = true;
    }
    const bool isFp8Model = found || assembly.method() == "fp8";
    for (const StoredTensor* stored : assembly.remaining()) {
        const std::string& name = stored->name;
        if (isFp8Model && isActivationScale(*stored))
            assembly.take(*stored);
        else if (name.ends_with("weight_scale_inv") ||
                 (isFp8Model && (name.ends_with("_scale_inv") || name.ends_with("weight_scale"))))
            addOrphanScale(assembly, *stored);
    }
}

} // namespace quantloupe
