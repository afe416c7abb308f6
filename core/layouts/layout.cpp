#include "core/layouts/layout.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/plain.h"

#include <array>

namespace quantloupe {
namespace {

constexpr std::array<Layout, 1> layoutRows{{
    {"fp8", "FP8 with a scale for each block (DeepSeek, Qwen) or tensor (AutoFP8, vLLM)", assembleFp8},
}};

/// Arrays that only quantized checkpoints have.
bool betraysQuantization(const Assembly& assembly, const StoredTensor& stored)
{
    const std::string prefix = modulePrefix(stored.name);
    const std::string_view leaf = std::string_view(stored.name).substr(prefix.size());
    constexpr std::array always{"qweight", "weight_packed", "absmax",
                                "SCB",     "scale_weight",  "weight_scale_2"};
    if (std::ranges::find(always, leaf) != always.end() ||
        (leaf.ends_with("blocks") && stored.dtype == DType::U8))
        return true;
    const bool holdsCodes = leaf == "weight" && (!isFloat(stored.dtype) || dtypeBits(stored.dtype) <= 8);
    constexpr std::array scales{"scale", "scales", "weight_scale", "weight_scale_inv"};
    return holdsCodes && stored.shape.size() >= 2 && std::ranges::any_of(scales, [&](const char* scale) {
               return assembly.find(prefix + scale) != nullptr;
           });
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
    if (!method.empty() && std::ranges::find(layoutRows, method, &Layout::method) == layoutRows.end())
        throw inputError("{} is quantized with {}, a layout that quantloupe does not read.", source,
                         excerpt(method));
    for (const Layout& layout : layoutRows)
        layout.assemble(assembly);

    const bool expectsScales = assembly.hasScaledWeights() || !method.empty();
    for (const StoredTensor* stored : assembly.remaining()) {
        if (betraysQuantization(assembly, *stored)) {
            throw inputError("{} is quantized in a layout that quantloupe does not read, as \"{}\" shows.",
                             source, excerpt(stored->name));
        }
        addPlain(assembly, *stored, expectsScales);
    }
}

} // namespace quantloupe
