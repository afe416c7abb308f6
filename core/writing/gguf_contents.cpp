#include "core/writing/gguf_contents.h"

#include "core/layouts/plain.h"
#include "core/model/gguf_names.h"
#include "core/opening/companion_files.h"
#include "core/writing/gguf_conversion.h"

namespace quantloupe {
namespace {

/// The array as a vector of bytes, so that it is copied whatever its type is.
std::shared_ptr<const Tensor> bytesOfArray(const StoredTensor& array)
{
    const Shape shape{static_cast<std::int64_t>(array.bytes())};
    return std::make_shared<PlainTensor>(
        TensorInfo{.name = array.name, .shape = shape},
        StoredTensor{array.name, DType::U8, shape, array.source, array.offset});
}

GgufContents contentsOfGgufFile(const Checkpoint& checkpoint)
{
    GgufContents contents{
        .keys = GgufKeyList::copyOf(*openFile(checkpoint.files.front()), std::not_fn(describesOneGgufFile)),
        .alignment = ggufAlignmentOf(checkpoint.metadata)};
    for (const StoredTensor& array : checkpoint.components.front().arrays) {
        GgufEntry& entry = contents.entries.emplace_back(GgufEntry{array, checkpoint.find(array.name)});
        // A weight's global scale is copied, so llama.cpp would apply it again to the decoded values.
        if (entry.input != nullptr && entry.input->info().storedBytes == array.bytes())
            entry.values = entry.input;
        const bool isPlain =
            entry.input != nullptr && entry.input->plain() != nullptr && array.blocks == nullptr;
        entry.kept =
            isPlain ? Conversion{entry.input, array.dtype}
                    : Conversion{contents.madeTensors.emplace_back(bytesOfArray(array)).get(), DType::U8};
    }
    // The parts of a split file are numbered in their names.
    std::ranges::stable_sort(contents.entries, {}, [](const GgufEntry& entry) {
        return std::tie(entry.array.source->name(), entry.array.offset);
    });
    return contents;
}

} // namespace

GgufContents GgufContents::of(const Checkpoint& checkpoint)
{
    return isGgufFile(checkpoint) ? contentsOfGgufFile(checkpoint) : convertToGguf(checkpoint);
}

std::optional<std::string> nameInWrittenGguf(const Checkpoint& checkpoint, const TensorInfo& tensor)
{
    if (isGgufFile(checkpoint))
        return tensor.name;
    return nameInGguf(tensor.name, tensor.role.layer, *checkpoint.model.family);
}

std::int64_t ggufRowLength(const TensorInfo& tensor)
{
    return tensor.inputsFirst ? tensor.viewExtent().cols : tensor.shape.back();
}

} // namespace quantloupe
