#include "core/layouts/layout.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/plain.h"

#include <array>

namespace quantloupe {
namespace {

constexpr std::array<Layout, 7> layoutRows{{
    {"", "PyTorch's sparse, quantized and subclassed tensors, which are only listed", assemblePytorchUnread},
    {"", "GGUF's block types (llama.cpp)", assembleGguf},
    {"gptq", "GPTQ in 2, 3, 4 or 8 bits, with or without act-order", assembleGptq},
    {"awq", "AWQ in its GEMM packing", assembleAwq},
    {"bitsandbytes", "bitsandbytes NF4, FP4 and INT8", assembleBitsandbytes},
    {"mlx", "MLX in its affine, MXFP4, NVFP4 and MXFP8 modes", assembleMlx},
    {"fp8", "FP8 with a scale for each block (DeepSeek, Qwen) or tensor (AutoFP8, vLLM)", assembleFp8},
}};

/// A scale under any convention's name. Those that models learn are parameters like any other.
bool isNamedLikeScale(const StoredTensor& stored)
{
    const std::string_view leaf = leafName(stored.name);
    constexpr std::array learned{"logit_scale", "scale_shift", "layer_scale"};
    return contains(leaf, "scale") && !(fp8Spec(stored.dtype) && !leaf.starts_with("weight")) &&
           std::ranges::none_of(learned, [&](const char* part) { return contains(leaf, part); });
}

bool couldHoldCodes(const StoredTensor& stored)
{
    const bool isIntegerWeight = !isFloat(stored.dtype) && contains(stored.name, "weight");
    return stored.shape.size() >= 2 && (isIntegerWeight || dtypeBits(stored.dtype) <= 8) &&
           stored.dtype != DType::Bool;
}

/// An array that only quantized checkpoints have, or null.
const StoredTensor* signOfQuantization(const std::vector<const StoredTensor*>& arrays)
{
    std::unordered_map<std::string, const StoredTensor*> scaleOfModule;
    for (const StoredTensor* stored : arrays) {
        const std::string_view leaf = leafName(stored->name);
        constexpr std::array always{"qweight", "weight_packed", "absmax",
                                    "SCB",     "scale_weight",  "weight_scale_2"};
        if (std::ranges::find(always, leaf) != always.end() ||
            (leaf.ends_with("blocks") && stored->dtype == DType::U8))
            return stored;
        if (isNamedLikeScale(*stored))
            scaleOfModule.emplace(modulePrefix(stored->name), stored);
    }
    for (const StoredTensor* stored : arrays) {
        for (const std::string& module : {modulePrefix(stored->name), stored->name + '.'}) {
            const auto scale = scaleOfModule.find(module);
            if (scale != scaleOfModule.end() && scale->second != stored && couldHoldCodes(*stored))
                return scale->second;
        }
    }
    return nullptr;
}

void addPlain(Assembly& assembly, const StoredTensor& stored, bool expectsScales)
{
    TensorInfo info = assembly.describe(stored);
    const bool isFp8 = fp8Spec(stored.dtype).has_value();
    if (isFp8 && expectsScales && stored.shape.size() >= 2) {
        assembly.addUnreadable(std::move(info), "missing-scale",
                               "it holds FP8 codes, and its scale is missing");
        return;
    }
    info.quantized = isFp8;
    if (!canWiden(stored.dtype))
        info.unreadable = fmt::format("{} values are not read", info.dtype);
    assembly.add(std::make_shared<PlainTensor>(std::move(info), stored));
}

} // namespace

std::span<const Layout> layouts()
{
    return layoutRows;
}

void assembleTensors(Assembly& assembly, const std::string& source)
{
    const std::string method = assembly.method();
    if (!method.empty() && std::ranges::find(layoutRows, method, &Layout::method) == layoutRows.end()) {
        throw inputError(
            "The config.json of {} says that it is quantized with {}, which quantloupe does not read.",
            source, excerpt(method));
    }
    for (const Layout& layout : layoutRows)
        layout.assemble(assembly);

    const std::vector<const StoredTensor*> remaining = assembly.remaining();
    if (const StoredTensor* sign = signOfQuantization(remaining)) {
        throw inputError("{} is quantized in a layout that quantloupe does not read, as \"{}\" shows.",
                         source, excerpt(sign->name));
    }
    const bool expectsScales = assembly.hasScaledWeights() || !method.empty() || assembly.isLoneShard();
    for (const StoredTensor* stored : remaining)
        addPlain(assembly, *stored, expectsScales);
}

} // namespace quantloupe
