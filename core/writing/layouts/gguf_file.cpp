// One GGUF, for llama.cpp. Each tensor has its own type, which its record in the header names.

#include "core/base/list_of.h"
#include "core/writing/gguf_contents.h"
#include "core/writing/layouts/rows.h"

#include <fmt/format.h>

namespace quantloupe {
namespace {

std::string refuseGgufScheme(const Scheme& scheme)
{
    return ggufTypeOf(scheme).empty() ? "it is none of the GGUF types that quantloupe writes" : "";
}

std::vector<OutputArray> ggufArraysOf(const TensorInfo& tensor, const Scheme& scheme)
{
    const Extent view = tensor.viewExtent();
    return {{ggufArray(tensor.name, ggufTypeOf(scheme),
                       tensor.inputsFirst ? Shape{view.rows, view.cols} : tensor.shape),
             OutputArray::Content::Blocks}};
}

std::string refuseGgufTensor(const TensorInfo& tensor, const Scheme& scheme)
{
    const BlockType* blocks = ggufArray({}, ggufTypeOf(scheme), {}).blocks;
    if (blocks == nullptr || ggufRowLength(tensor) % blocks->elements == 0)
        return {};
    return fmt::format("blocks of {} do not divide its {} columns", blocks->elements, ggufRowLength(tensor));
}

void declareNothingInGguf(std::span<const Assignment> /*assignments*/, const ModelDescription& /*model*/,
                          Config& /*config*/, Metadata& /*metadata*/)
{
}

std::string ggufSchemeNames()
{
    std::vector<Preset> held;
    for (const Preset& preset : presets()) {
        if (!ggufTypeOf(parseScheme(preset.name)).empty())
            held.push_back(preset);
    }
    return listOf(held, &Preset::name, ", ", " and ");
}

} // namespace

OutputLayout ggufOutputLayout()
{
    static const std::string holds = ggufSchemeNames();
    return {.name = "gguf",
            .convention = Convention::Gguf,
            .holds = holds,
            .isSingleFile = true,
            .refuseScheme = refuseGgufScheme,
            .refuseTensor = refuseGgufTensor,
            .arraysOf = ggufArraysOf,
            .declare = declareNothingInGguf,
            .fusesSets = false};
}

} // namespace quantloupe
