// Block FP8 as DeepSeek and Qwen ship it: `weight` with `weight_scale_inv`.

#include "core/base/error.h"
#include "core/model/module_names.h"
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
    return tensor.role.isHeldInF32 ? "transformers holds T5's wo in F32" : "";
}

std::string doubtBlockFp8Tensor(const TensorInfo& tensor, const Scheme& scheme)
{
    const Extent matrix = tensor.viewExtent();
    const Extent tile = scheme.tile.clippedTo(matrix);
    if (matrix.rows % tile.rows == 0 && matrix.cols % tile.cols == 0)
        return {};
    return fmt::format(
        "{} is not made of whole blocks of {}x{}, so transformers without an FP8 GPU refuses or "
        "misreads it, and vLLM may refuse it",
        shapeText(tensor.shape), scheme.tile.rows, scheme.tile.cols);
}

std::vector<OutputArray> blockFp8Arrays(const TensorInfo& tensor, const Scheme& scheme)
{
    using enum OutputArray::Content;
    return {arrayBeside(tensor, "", DType::F8E4M3, tensor.shape, Codes),
            arrayBeside(tensor, "_scale_inv", scaleTypeOf(scheme), scaleGridOf(tensor, scheme), Scales)};
}

void declareBlockFp8(std::span<const Assignment> assignments, const ModelDescription& /*model*/,
                     Config& config, Metadata& /*metadata*/)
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
    KeptModules kept = listKeptModules(assignments);
    kept.names.insert(kept.names.end(), kept.experts.begin(), kept.experts.end());
    // transformers reads the first list, and older releases of vLLM only the second.
    config["quantization_config"] = {{"quant_method", "fp8"},
                                     {"fmt", "e4m3"},
                                     {"activation_scheme", "dynamic"},
                                     {"weight_block_size", {first->tile.rows, first->tile.cols}},
                                     {"modules_to_not_convert", kept.names},
                                     {"ignored_layers", kept.names}};
}

std::vector<Finding> blockFp8LoaderLimits(std::span<const Assignment> assignments)
{
    const auto isWrittenStack = [](const Assignment& assignment) {
        return assignment.scheme && assignment.tensor->info().shape.size() == 3;
    };
    if (std::ranges::none_of(assignments, isWrittenStack))
        return {};
    return {{FindingCode::LoaderLimit, Severity::Warning, std::nullopt,
             "Without an FP8 GPU, transformers 5 loads stacks of experts without their scales, and so "
             "misreads them."}};
}

} // namespace

OutputLayout fp8OutputLayout()
{
    return {.name = "fp8",
            .convention = Convention::Fp8,
            .holds = "fp8 and e4m3:blockRxC",
            .howToLoad = "Give the folder to `vllm serve`, or to from_pretrained() of transformers.",
            .refuseScheme = refuseBlockFp8Scheme,
            .refuseTensor = refuseBlockFp8Tensor,
            .arraysOf = blockFp8Arrays,
            .declare = declareBlockFp8,
            .matchesSubstrings = true,
            .doubtTensor = doubtBlockFp8Tensor,
            .loaderLimits = blockFp8LoaderLimits};
}

} // namespace quantloupe
