// Block FP8 as DeepSeek and Qwen ship it: `weight` with `weight_scale_inv`.

#include "core/base/error.h"
#include "core/model/loader_facts.h"
#include "core/writing/layouts/module_lists.h"
#include "core/writing/layouts/rows.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

std::string refuseBlockFp8Scheme(const Scheme& scheme)
{
    if (scaledFp8TypeOf(scheme) != DType::F8E4M3)
        return "its codes are E4M3, with float scales";
    return isByBlock(scheme) ? "" : "its scales are of blocks";
}

std::string refuseBlockFp8Tensor(const TensorInfo& tensor, const Scheme& /*scheme*/)
{
    if (tensor.role.kind == TensorKind::Head)
        return "vLLM takes no head in the fp8 layout";
    if (tensor.role.kind == TensorKind::Embedding)
        return "loaders take no embedding in the fp8 layout";
    return tensor.role.isHeldInF32 ? "transformers holds T5's wo in F32" : "";
}

std::vector<OutputArray> blockFp8Arrays(const TensorInfo& tensor, const Scheme& scheme)
{
    using enum OutputArray::Content;
    return {arrayBeside(tensor, "", DType::F8E4M3, tensor.shape, Codes),
            arrayBeside(tensor, "_scale_inv", scaleTypeOf(scheme), scaleGridOf(tensor, scheme), Scales)};
}

void declareBlockFp8(std::span<const Assignment> assignments, const ModelDescription& model, Config& config,
                     Metadata& /*metadata*/)
{
    const Scheme* first = nullptr;
    for (const Assignment& assignment : assignments) {
        if (!assignment.scheme)
            continue;
        first = first != nullptr ? first : &*assignment.scheme;
        if (assignment.scheme->tile != first->tile) {
            throw usageError("The fp8 layout has one size of block, so it cannot mix {} with {}; --layout "
                             "compressed-tensors can.",
                             first->text, assignment.scheme->text);
        }
    }
    if (first == nullptr)
        return;
    KeptModules kept = listKeptModules(assignments, model);
    kept.names.insert(kept.names.end(), kept.experts.begin(), kept.experts.end());
    // transformers reads the first list, and older releases of vLLM only the second.
    config["quantization_config"] = {{"quant_method", "fp8"},
                                     {"fmt", "e4m3"},
                                     {"activation_scheme", "dynamic"},
                                     {"weight_block_size", {first->tile.rows, first->tile.cols}},
                                     {"modules_to_not_convert", kept.names},
                                     {"ignored_layers", kept.names}};
    if (loaderFactsOf(model).statesExpertType)
        config["expert_dtype"] = "fp8";
}

} // namespace

OutputLayout fp8OutputLayout()
{
    return {.name = "fp8",
            .convention = Convention::Fp8,
            .holds = "fp8 and e4m3:blockRxC",
            .refuseScheme = refuseBlockFp8Scheme,
            .refuseTensor = refuseBlockFp8Tensor,
            .arraysOf = blockFp8Arrays,
            .declare = declareBlockFp8,
            .matchesSuffixes = true};
}

} // namespace quantloupe
