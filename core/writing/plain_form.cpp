#include "core/writing/plain_form.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/onnx.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/layout.h"
#include "core/opening/file_names.h"
#include "core/opening/model_config.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

std::optional<DType> declaredType(const Config& config)
{
    for (const Config* section : {&config, &configMember(config, "text_config")}) {
        for (const char* key : {"dtype", "torch_dtype"}) {
            const std::string name = configString(*section, key);
            if (isAmong(name, {"bfloat16", "float16", "float32"}))
                return name == "bfloat16" ? DType::BF16 : name == "float16" ? DType::F16 : DType::F32;
        }
    }
    return std::nullopt;
}

/// The type that holds most of the unquantized weights. GGUF and others keep norms in F32 beside weights of
/// any type, so F32 counts only where the config declares it.
DType typeOfModel(const Checkpoint& checkpoint)
{
    const std::optional<DType> declared =
        checkpoint.container == onnxFormatName ? DType::F32 : declaredType(*checkpoint.config);
    std::map<DType, std::int64_t> weights;
    for (const auto& tensor : checkpoint.tensors) {
        const StoredTensor* stored = tensor->plain();
        if (stored != nullptr && isComputeType(stored->dtype) &&
            (stored->dtype != DType::F32 || declared == DType::F32))
            weights[stored->dtype] += tensor->info().elements();
    }
    if (weights.empty())
        return declared.value_or(DType::BF16);
    return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

/// Quantizers store outputs as rows, even where the unquantized model has them as columns.
bool wasTurnedRound(const TensorInfo& info)
{
    const Convention convention = info.encoding.convention;
    if (convention == Convention::GptOss)
        return info.role.isTransformersStack;
    const bool turns = convention == Convention::Gptq || convention == Convention::Awq ||
                       convention == Convention::Bitsandbytes;
    return turns && info.role.isHeldInputsFirst && !info.inputsFirst;
}

/// A config that still declared quantization would make loaders look for scales.
void makePlain(Config& config, std::optional<DType> dtype)
{
    for (const char* key : {"quantization_config", "compression_config", "quantization"})
        config.erase(key);
    for (const char* key : {"torch_dtype", "dtype"}) {
        if (dtype && config.contains(key))
            config[key] = dtype == DType::BF16 ? "bfloat16" : fmt::format("float{}", dtypeBits(*dtype));
    }
    for (const auto& member : config.items()) {
        if (member.key().ends_with("_config") && member.value().is_object())
            makePlain(member.value(), dtype);
    }
}

} // namespace

PlainForms::PlainForms(const Checkpoint& checkpoint, std::optional<DType> dtype)
    : m_checkpoint(checkpoint), m_dtype(dtype), m_decodedType(dtype ? *dtype : typeOfModel(checkpoint))
{
}

Conversion PlainForms::of(const Tensor& tensor) const
{
    const TensorInfo& info = tensor.info();
    const StoredTensor* stored = tensor.plain();
    DType type = m_decodedType;
    if (stored != nullptr && !info.quantized)
        type = m_dtype && isFloat(stored->dtype) ? *m_dtype : stored->dtype;
    if (!info.unreadable.empty() && (stored == nullptr || stored->dtype != type))
        throw inputError("Cannot dequantize {} in {}: {}.", info.name, m_checkpoint.title, info.unreadable);
    // An exporter to ONNX has turned the weights of linear layers round.
    const bool wasExported = m_checkpoint.container == onnxFormatName && info.inputsFirst;
    if (wasExported && type == DType::F64)
        type = DType::F32; // Matrices are turned round in F32.
    return {&tensor, type, wasExported || wasTurnedRound(info)};
}

StoredTensor plainArray(const Conversion& conversion)
{
    const TensorInfo& info = conversion.tensor->info();
    StoredTensor array{info.name, conversion.dtype, info.shape};
    if (conversion.transposed)
        std::swap(array.shape.end()[-2], array.shape.back());
    return array;
}

Config plainConfig(const Checkpoint& checkpoint, std::optional<DType> dtype)
{
    Config config = *checkpoint.config;
    makePlain(config, dtype);
    return config;
}

std::optional<std::string> plainParamsText(const fs::path& file)
{
    if (lowerName(file) != "params.json")
        return std::nullopt;
    Config params = readParamsIfAny(file);
    if (quantizationSettings(params).is_null())
        return std::nullopt;
    makePlain(params, std::nullopt);
    return configText(params);
}

void dropTensorDescriptions(Metadata& metadata)
{
    std::erase_if(metadata, [](const auto& entry) { return isTorchaoMetadata(entry.first, entry.second); });
}

} // namespace quantloupe
