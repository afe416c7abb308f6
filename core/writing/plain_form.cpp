#include "core/writing/plain_form.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/layout.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

DType plainType(const Tensor& tensor, std::optional<DType> wanted)
{
    const StoredTensor* stored = tensor.plain();
    if (stored == nullptr || tensor.info().quantized)
        return wanted.value_or(DType::BF16);
    return wanted && isFloat(stored->dtype) ? *wanted : stored->dtype;
}

/// These tools store GPT-2's Conv1D weights with outputs as rows, unlike the plain model.
bool wasTurnedRound(const TensorInfo& info, const Config& config)
{
    const bool turns = info.layout == "gptq" || info.layout == "awq" || info.layout.starts_with("bnb-");
    return turns && holdsInputsFirst(lowercase(configString(config, "model_type")), info) &&
           !info.inputsFirst;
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

Conversion plainForm(const Checkpoint& checkpoint, const Tensor& tensor, std::optional<DType> dtype)
{
    const TensorInfo& info = tensor.info();
    const DType type = plainType(tensor, dtype);
    if (!info.unreadable.empty() && (tensor.plain() == nullptr || tensor.plain()->dtype != type))
        throw inputError("Cannot dequantize {} in {}: {}.", info.name, checkpoint.title, info.unreadable);
    return {&tensor, type, isLoadedTransposed(info) || wasTurnedRound(info, *checkpoint.config)};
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

} // namespace quantloupe
