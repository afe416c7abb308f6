#include "core/writing/gguf_assignment.h"

#include "core/formats/dtype_traits.h"
#include "core/model/gguf_names.h"
#include "core/opening/companion_files.h"

#include <unordered_map>

namespace quantloupe {
namespace {

std::string whyKeptInGguf(const GgufEntry& entry)
{
    const TensorInfo& info = entry.input->info();
    const Shape& shape = entry.array.shape;
    // ggml does not count outer dimensions of 1.
    const auto rank = shape.end() - std::ranges::find_if(shape, [](std::int64_t size) { return size != 1; });
    if (rank < 2)
        return "a vector or scalar";
    if (info.elements() == 0)
        return "empty";
    if (rank > 3)
        return "not a matrix";
    if (!info.quantized && entry.input->plain() != nullptr && !isFloat(entry.input->plain()->dtype))
        return "not floating-point";
    if (!info.unreadable.empty())
        return "in a form that is not decoded";
    if (entry.values == nullptr)
        return "stored with a global scale";
    return std::string(whyLlamaCppKeeps(entry.array.name));
}

} // namespace

std::vector<Assignment> classifyForGguf(const Checkpoint& checkpoint)
{
    const GgufContents contents = GgufContents::of(checkpoint);
    std::unordered_map<const Tensor*, const GgufEntry*> entryOf;
    for (const GgufEntry& entry : contents.entries)
        entryOf[entry.input] = &entry;
    std::vector<Assignment> assignments;
    assignments.reserve(checkpoint.tensors.size());
    for (const auto& tensor : checkpoint.tensors) {
        const std::size_t index = assignments.size();
        const GgufEntry* entry = entryOf[tensor.get()];
        assignments.push_back(
            {tensor.get(), std::nullopt,
             entry != nullptr ? whyKeptInGguf(*entry) : "of no use to llama.cpp, and left out", index,
             index});
    }
    return assignments;
}

const Tensor* ggufHeadOf(const Checkpoint& checkpoint)
{
    const Tensor* embedding = nullptr;
    for (const auto& tensor : checkpoint.tensors) {
        if (tensor->info().role.layer)
            continue;
        const std::string name = nameInWrittenGguf(checkpoint, tensor->info()).value_or("");
        if (isGgufHead(name))
            return tensor.get();
        embedding = isGgufTokenEmbedding(name) ? tensor.get() : embedding;
    }
    return embedding;
}

Scheme schemeForGgufHead(const Scheme& scheme)
{
    constexpr int leastBits = 6;
    return scheme.recipe.bits < leastBits ? parseScheme("q6_k") : scheme;
}

LoaderVerdict llamaCppOn(const Checkpoint& checkpoint)
{
    // Diffusion models and projectors come as GGUFs too.
    if (isGgufFile(checkpoint) && metadataText(checkpoint, "tokenizer.ggml.model").empty())
        return {Loader::LlamaCpp, Support::Unverified, "a GGUF that holds no tokenizer"};
    return {Loader::LlamaCpp};
}

} // namespace quantloupe
