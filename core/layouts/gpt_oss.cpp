// gpt-oss's MXFP4 experts: `gate_up_proj_blocks` with `gate_up_proj_scales` in transformers' naming, and
// `mlp1_weight.blocks` with `mlp1_weight.scales` in OpenAI's. Blocks are [experts, out, in / 32, 16].

#include "core/layouts/layout.h"
#include "core/layouts/scaled_weight.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

constexpr std::string_view gptOssLayout = "gpt-oss-mxfp4";

void addGptOssWeight(Assembly& assembly, const StoredTensor& blocks, const std::string& stem)
{
    ScaledWeight weight(assembly, blocks, assembly.find(stem + "scales"), std::string(gptOssLayout));
    TensorInfo& info = weight.info();
    info.name = stem.substr(0, stem.size() - 1);
    if (info.shape.size() >= 3 && info.shape.back() == 16 && info.elements() > 0) {
        info.shape.pop_back();
        info.shape.back() *= 16;
    } else {
        weight.refuse("codes-shape", fmt::format("its blocks are {}, and not [experts, rows, blocks, 16]",
                                                 shapeText(blocks.shape)));
    }
    weight.addMxfp4();
}

} // namespace

bool isLoadedTransposed(const TensorInfo& tensor)
{
    return tensor.layout == gptOssLayout && tensor.shape.size() == 3 &&
           (tensor.name.ends_with("experts.gate_up_proj") || tensor.name.ends_with("experts.down_proj"));
}

void assembleGptOss(Assembly& assembly)
{
    constexpr std::string_view suffix = "blocks";
    for (const StoredTensor* blocks : assembly.remaining()) {
        const std::string& name = blocks->name;
        if (blocks->dtype != DType::U8 || !(name.ends_with("_blocks") || name.ends_with(".blocks")))
            continue;
        const std::string stem = name.substr(0, name.size() - suffix.size());
        if (assembly.find(stem + "scales") != nullptr || assembly.method() == "mxfp4" ||
            assembly.isLoneShard())
            addGptOssWeight(assembly, *blocks, stem);
    }
}

} // namespace quantloupe
