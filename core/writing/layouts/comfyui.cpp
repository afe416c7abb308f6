// ComfyUI's scaled FP8: one file, in which `comfy_quant` describes each `weight` with a `weight_scale`.

#include "core/layouts/assembly.h"
#include "core/writing/layouts/rows.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

std::string refuseComfyScheme(const Scheme& scheme)
{
    if (!scaledFp8TypeOf(scheme))
        return "its codes are E4M3 or E5M2, with a float scale";
    return isByTensor(scheme) ? "" : "a weight has one scale there";
}

std::string refuseComfyTensor(const TensorInfo& tensor, const Scheme& /*scheme*/)
{
    return leafName(tensor.name) == "weight" ? "" : "ComfyUI scales only what is named weight";
}

std::vector<OutputArray> comfyArrays(const TensorInfo& tensor, const Scheme& scheme)
{
    using enum OutputArray::Content;
    const DType codes = scaledFp8TypeOf(scheme).value_or(DType::F8E4M3);
    // Unlike the form in the metadata, this follows a weight whose prefix the loader takes off.
    // Without the second key, a GPU with FP8 arithmetic would get activations cast to FP8 with no scale.
    const std::string descriptor = fmt::format(R"({{"format": "{}", "full_precision_matrix_mult": true}})",
                                               codes == DType::F8E4M3 ? "float8_e4m3fn" : "float8_e5m2");
    return {arrayBeside(tensor, "", codes, tensor.shape, Codes),
            arrayBeside(tensor, "_scale", DType::F32, {}, Scales),
            {{modulePrefix(tensor.name) + "comfy_quant", DType::U8, {std::ssize(descriptor)}},
             Constant,
             descriptor}};
}

/// With a config beside it, transformers and diffusers would load the codes without their scales.
void declareComfy(std::span<const Assignment> /*assignments*/, const ModelDescription& /*model*/,
                  Config& config, Metadata& /*metadata*/)
{
    config = Config::object();
}

} // namespace

OutputLayout comfyUiOutputLayout()
{
    return {.name = "comfyui",
            .convention = Convention::ComfyUi,
            .holds = "e4m3:tensor and e5m2:tensor",
            .isSingleFile = true,
            .refuseScheme = refuseComfyScheme,
            .refuseTensor = refuseComfyTensor,
            .arraysOf = comfyArrays,
            .declare = declareComfy,
            .fusesSets = false};
}

} // namespace quantloupe
