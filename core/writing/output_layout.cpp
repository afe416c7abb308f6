#include "core/writing/output_layout.h"

#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"
#include "core/formats/scheme_spelling.h"
#include "core/writing/layouts/rows.h"

#include <array>

namespace quantloupe {
namespace {

bool isOnlyForGguf(const Scheme& scheme)
{
    return std::ranges::all_of(outputLayouts(), [&](const OutputLayout& layout) {
        return layout.refuseScheme(scheme).empty() == layout.isGguf();
    });
}

std::string_view defaultLayoutName(std::span<const Scheme> schemes)
{
    if (std::ranges::any_of(schemes, isOnlyForGguf))
        return ggufOutputLayout().name;
    const auto isFp8Preset = [](const Scheme& scheme) {
        return readSchemeSpelling(scheme.text).usual == "fp8";
    };
    return !schemes.empty() && std::ranges::all_of(schemes, isFp8Preset) ? "fp8" : "compressed-tensors";
}

Error schemeRefusal(const OutputLayout& layout, const Scheme& scheme, const std::string& cause)
{
    const auto* other = std::to_address(std::ranges::find_if(
        outputLayouts(), [&](const OutputLayout& row) { return row.refuseScheme(scheme).empty(); }));
    return usageError(
        "The {} layout cannot hold {}: {}. It holds {}.{}", layout.name, excerpt(scheme.text), cause,
        layout.holds,
        other == std::to_address(outputLayouts().end())
            ? ""
            : fmt::format(" --layout {} holds this scheme{}.", other->name,
                          layout.convention == Convention::ComfyUi ? ", but not for ComfyUI" : ""));
}

} // namespace

std::span<const OutputLayout> outputLayouts()
{
    static const std::array rows{fp8OutputLayout(), compressedTensorsOutputLayout(), comfyUiOutputLayout(),
                                 ggufOutputLayout()};
    return rows;
}

const OutputLayout& chooseOutputLayout(std::string_view name, std::span<const Scheme> schemes)
{
    const std::string wanted = lowercase(name.empty() ? defaultLayoutName(schemes) : trimmed(name));
    const auto layout = std::ranges::find(outputLayouts(), wanted, &OutputLayout::name);
    if (layout == outputLayouts().end()) {
        throw usageError("\"{}\" is not a layout that can be written; give one of {}.", excerpt(name),
                         listOf(outputLayouts(), &OutputLayout::name));
    }
    for (const Scheme& scheme : schemes) {
        if (const std::string cause = layout->refuseScheme(scheme); !cause.empty())
            throw schemeRefusal(*layout, scheme, cause);
    }
    return *layout;
}

} // namespace quantloupe
