#pragma once

// What the GGUF of a checkpoint holds, whatever types its weights get.

#include "core/containers/gguf_writing.h"
#include "core/opening/checkpoint.h"
#include "core/scheduling/conversion.h"

namespace quantloupe {

/// One tensor of the file.
struct GgufEntry {
    StoredTensor array;             ///< Its name and shape, and the type that it has unless it is quantized.
    const Tensor* input = nullptr;  ///< Null for one that is computed, or that is a part of another tensor.
    const Tensor* values = nullptr; ///< What is quantized: `input`, or a view of it. Null if that cannot be.
    Conversion kept;                ///< Gives the bytes of `array`.
    std::int64_t permutedHeads = 0; ///< The view interleaves the rows within each of so many heads.
};

struct GgufContents {
    /// A GGUF's own keys and tensors, or those that llama.cpp needs for another checkpoint. Reads no weights.
    /// Throws an Error for a model that cannot be converted.
    static GgufContents of(const Checkpoint& checkpoint);

    GgufKeyList keys; ///< Without those that depend on the types.
    std::int64_t alignment = 0;
    std::vector<GgufEntry> entries; ///< In the order of the file.
    std::vector<Finding> findings;
    std::vector<std::shared_ptr<const Tensor>> madeTensors; ///< The entries point to them.
};

/// The name that a tensor of the checkpoint has in its GGUF. Nothing for one that the GGUF leaves out.
std::optional<std::string> nameInWrittenGguf(const Checkpoint& checkpoint, const TensorInfo& tensor);

/// The length of the rows that a GGUF cuts into blocks.
std::int64_t ggufRowLength(const TensorInfo& tensor);

} // namespace quantloupe
