#pragma once

// What tensors and the config are without quantization.

#include "core/opening/checkpoint.h"
#include "core/scheduling/conversion.h"

namespace quantloupe {

/// Says how each tensor of a checkpoint is written as plain elements.
class PlainForms {
public:
    /// `dtype` is for every float. Without it, unquantized tensors keep their types.
    explicit PlainForms(const Checkpoint& checkpoint, std::optional<DType> dtype = std::nullopt);

    /// What quantized weights become: `dtype`, or else the type of the model's other weights.
    DType decodedType() const { return m_decodedType; }
    /// Throws an input Error if the conversion needs values that cannot be read.
    Conversion of(const Tensor& tensor) const;

private:
    const Checkpoint& m_checkpoint;
    std::optional<DType> m_dtype;
    DType m_decodedType;
};

/// The name, type and shape of what a conversion gives.
StoredTensor plainArray(const Conversion& conversion);

/// The input's config without its quantization, and with `dtype` where it names a type.
Config plainConfig(const Checkpoint& checkpoint, std::optional<DType> dtype = std::nullopt);
/// The text of Mistral's params.json without its quantization. Nothing for any other file, or if it has none.
std::optional<std::string> plainParamsText(const fs::path& file);
/// Removes the entries that describe tensors to torchao, which would look for their codes.
void dropTensorDescriptions(Metadata& metadata);

} // namespace quantloupe
