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

/// A convention for which arrays make one weight.
struct Layout {
    std::string_view method; ///< The `quant_method` of the configs that declare it.
    void (*assemble)(Assembly& assembly);
    /// Names what the config declares of this layout that is not read, or gives "". May be null.
    std::string (*unreadVariant)(const Assembly& assembly) = nullptr;
};

/// Where layouts share names, the one with the surer sign comes first.
constexpr auto layoutRows = std::to_array<Layout>({
    {"", assemblePytorchUnread},
    {"", assembleGguf},
    {"gptq", assembleGptq},
    {"awq", assembleAwq},
    {"bitsandbytes", assembleBitsandbytes},
    {"mlx", assembleMlx},
    {"", assembleComfyUi},
    {"modelopt", assembleModelOpt, unreadModelOptVariant},
    {"compressed-tensors", assembleCompressedTensors, unreadCompressedVariant},
    {"fbgemm_fp8", assembleFbgemm},
    {"mxfp4", assembleGptOss},
    {"", assembleDeepSeek},
    {"fp8", assembleFp8},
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
