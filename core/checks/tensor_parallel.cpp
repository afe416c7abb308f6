#include "core/checks/tensor_parallel.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/settings.h"
#include "core/results/tensor_place.h"
#include "core/results/weight_kind.h"

namespace quantloupe {
namespace {

/// With outputs as rows. Nothing for a weight that has no grid of scales.
std::optional<Extent> unsplittableTile(const Checkpoint& checkpoint, const Tensor& tensor)
{
    if (checkpoint.parts.size() == 1) {
        const StoredTensor* array = checkpoint.parts.front().find(tensor.info().name);
        if (array != nullptr && array->blocks != nullptr)
            return Extent{1, array->blocks->elements};
    }
    if (tensor.planes() == nullptr)
        return std::nullopt;
    try {
        const Extent tile = tensor.planes()->tile();
        return tensor.info().inputsFirst ? tile.transposed() : tile;
    } catch (const Error&) {
        return std::nullopt; // A damaged g_idx, which the scan of values reports.
    }
}

} // namespace

std::optional<std::vector<int>> tensorParallelSizes(const Checkpoint& checkpoint)
{
    const std::int64_t keyHeads = declaredCount(*checkpoint.config, {"num_key_value_heads"}).value_or(0);
    std::optional<std::vector<int>> sizes;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (!info.quantized || info.shape.size() < 2 || isInTower(info.name))
            continue;
        const std::string role = placeOf(info.name).role;
        const std::string_view word = std::string_view(role).substr(role.rfind(' ') + 1);
        const bool splitsInputs = isAmong(word, {"o", "down", "w2", "mlp2_weight"});
        const bool splitsOutputs =
            isAmong(word, {"q", "k", "v", "qkv", "q_b", "kv_b", "gate", "up", "gate_up", "w1", "w3"}) &&
            !contains(role, "indexer");
        const auto tile =
            splitsInputs || splitsOutputs ? unsplittableTile(checkpoint, *tensor) : std::nullopt;
        if (!tile)
            continue;
        const Extent matrix = info.viewExtent();
        const std::int64_t side = splitsInputs ? tile->cols : tile->rows;
        const std::int64_t length = splitsInputs ? matrix.cols : matrix.rows;
        // A scale for a whole channel or tensor is copied to each slice.
        const bool spansRows = tile->rows <= 1 || tile->rows == matrix.rows;
        if (spansRows && (tile->cols <= 1 || tile->cols == matrix.cols))
            continue;
        if (!sizes)
            sizes = {1, 2, 4, 8, 16};
        std::erase_if(*sizes, [&](int size) {
            // Past one head each, devices hold copies of the keys and values.
            const bool isCopied = isAmong(word, {"k", "v"}) && keyHeads > 0 && keyHeads < size;
            const std::int64_t slices = (isCopied ? keyHeads : size) * (word == "gate_up" ? 2 : 1);
            return size > 1 && slices > 1 && length % (slices * side) != 0;
        });
    }
    return sizes;
}

} // namespace quantloupe
