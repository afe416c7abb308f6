#include "core/layouts/layout.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/leftovers.h"
#include "core/layouts/plain.h"

#include <array>

namespace quantloupe {
namespace {

/// Where layouts share names, the one with the surer sign comes first.
constexpr auto layoutRows = std::to_array<Layout>({
    {"", "PyTorch's sparse, quantized and subclassed tensors, which are only listed", assemblePytorchUnread},
    {"", "GGUF's block types (llama.cpp)", assembleGguf},
    {"gptq", "GPTQ in 2, 3, 4 or 8 bits, with or without act-order", assembleGptq},
    {"awq", "AWQ in its GEMM packing", assembleAwq},
    {"bitsandbytes", "bitsandbytes NF4, FP4 and INT8", assembleBitsandbytes},
    {"mlx", "MLX in its affine, MXFP4, NVFP4 and MXFP8 modes", assembleMlx},
    {"", "ComfyUI's scaled FP8, older and current, and its NVFP4", assembleComfyUi},
    {"modelopt", "ModelOpt FP8, MXFP8 and NVFP4", assembleModelOpt, unreadModelOptVariant},
    {"compressed-tensors", "compressed-tensors FP8, INT8, packed INT, NVFP4, MXFP4 and MXFP8",
     assembleCompressedTensors, unreadCompressedVariant},
    {"fbgemm_fp8", "fbgemm FP8, with a scale for each channel", assembleFbgemm},
    {"mxfp4", "gpt-oss's MXFP4 experts", assembleGptOss},
    {"", "FP8 and MXFP4 under DeepSeek's own names", assembleDeepSeek},
    {"fp8", "FP8 with a scale for each block (DeepSeek, Qwen) or tensor (AutoFP8, vLLM)", assembleFp8},
});

/// The method or variant that the config declares, if it is not read; else "".
std::string unreadDeclaration(const Assembly& assembly)
{
    const std::string method = assembly.method();
    if (!method.empty() && std::ranges::find(layoutRows, method, &Layout::method) == layoutRows.end())
        return excerpt(method);
    for (const Layout& layout : layoutRows) {
        std::string variant = layout.unreadVariant != nullptr ? layout.unreadVariant(assembly) : "";
        if (!variant.empty())
            return variant;
    }
    return {};
}

void refuseUnreadLayouts(Assembly& assembly, const std::string& source)
{
    const std::vector<const StoredTensor*> arrays = assembly.remaining();
    if (const std::string declared = unreadDeclaration(assembly); !declared.empty()) {
        if (!holdOnlyValues(arrays)) {
            throw inputError(
                "The config of {} says that it is quantized with {}, which quantloupe does not read.", source,
                declared);
        }
        assembly.addFinding({"config-not-applied", Severity::Note, std::nullopt,
                             fmt::format("The config declares {}, but no tensor here is stored that way, so "
                                         "they are read as they are.",
                                         declared)});
    }
    if (const LayoutSign sign = signOfUnreadLayout(arrays); sign.array != nullptr) {
        throw inputError("{} is stored in {}, as \"{}\" shows, which quantloupe does not read.", source,
                         sign.layout, excerpt(sign.array->name));
    }
}

void addPlain(Assembly& assembly, const StoredTensor& stored, bool expectsScales)
{
    TensorInfo info = assembly.describe(stored);
    const bool isFp8 = fp8Spec(stored.dtype).has_value();
    const bool isIntegerWeight =
        (leafName(stored.name) == "weight" || modulePrefix(stored.name).ends_with("experts.")) &&
        (stored.dtype == DType::I8 || stored.dtype == DType::U8);
    if ((isFp8 || isIntegerWeight) && expectsScales && stored.shape.size() >= 2) {
        const std::string method = assembly.method();
        const std::string grounds = method.empty() || assembly.hasScaledWeights()
                                        ? ""
                                        : ", though the config declares " + excerpt(method);
        assembly.addUnreadable(std::move(info), "missing-scale",
                               fmt::format("it holds {} codes, and its scale is missing{}",
                                           isFp8 ? "FP8" : dtypeName(stored.dtype), grounds),
                               {"a scale", "none"});
        return;
    }
    info.quantized = isFp8;
    if (isFp8)
        info.layout = "fp8-unscaled";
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
    refuseUnreadLayouts(assembly, source);
    for (const Layout& layout : layoutRows)
        layout.assemble(assembly);
    takeLeftoverScales(assembly);

    const std::vector<const StoredTensor*> remaining = assembly.remaining();
    if (const StoredTensor* sign = signOfQuantization(remaining)) {
        throw inputError("{} is quantized in a layout that quantloupe does not read, as \"{}\" shows.",
                         source, excerpt(sign->name));
    }
    const bool expectsScales =
        assembly.hasScaledWeights() || !assembly.method().empty() || assembly.isLoneShard();
    for (const StoredTensor* stored : remaining)
        addPlain(assembly, *stored, expectsScales);
}

} // namespace quantloupe
