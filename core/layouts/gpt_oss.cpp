// gpt-oss's MXFP4 experts: `gate_up_proj_blocks` with `gate_up_proj_scales` in transformers' naming, and
// `mlp1_weight.blocks` with `mlp1_weight.scales` in OpenAI's. Blocks are [experts, out, in / 32, 16].

#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

void addGptOssWeight(Assembly& assembly, const StoredTensor& blocks, const std::string& stem)
{
    ScaledWeight weight(assembly, blocks, assembly.find(stem + "scales"),
                        {Convention::GptOss, CodeType::Mxfp4});
    TensorInfo& info = weight.info();
    if (info.shape.size() >= 3 && info.shape.back() == 16 && info.elements() > 0) {
        info.shape.pop_back();
        info.shape.back() *= 16;
    } else {
        weight.refuse(
            FindingCode::CodesShape,
            fmt::format("its blocks are {}, and not [experts, rows, blocks, 16]", shapeText(blocks.shape)));
    }
    weight.rename(stem.substr(0, stem.size() - 1));
    weight.addMxfp4();
}

} // namespace

void assembleGptOss(Assembly& assembly)
{
    constexpr std::string_view suffix = "blocks";
    for (const StoredTensor* blocks : assembly.remaining()) {
        const std::string& name = blocks->name;
        if (blocks->dtype != DType::U8 || !(name.ends_with("_blocks") || name.ends_with(".blocks")))
            continue;
        const std::string stem = name.substr(0, name.size() - suffix.size());
        if (assembly.find(stem + "scales") != nullptr || assembly.declared() == Convention::GptOss ||
            assembly.isLoneShard())
            addGptOssWeight(assembly, *blocks, stem);
    }
}

} // namespace quantloupe
