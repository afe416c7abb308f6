#include "core/checks/tensor_parallel.h"

#include "core/base/error.h"

namespace quantloupe {
namespace {

/// With outputs as rows. Nothing for a weight that has no grid of scales.
std::optional<Extent> unsplittableTile(const Checkpoint& checkpoint, const Tensor& tensor)
{
    if (checkpoint.components.size() == 1) {
        const StoredTensor* array = checkpoint.components.front().find(tensor.info().name);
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

bool isSplitByOutputs(Projection projection)
{
    using enum Projection;
    return std::ranges::count(
               std::array{QueryKeyValue, Query, Key, Value, QueryUp, KeyValueUp, GateUp, Gate, Up},
               projection) > 0;
}

} // namespace

std::optional<std::vector<int>> tensorParallelSizes(const Checkpoint& checkpoint)
{
    const std::int64_t keyHeads = checkpoint.model.keyValueHeads;
    std::optional<std::vector<int>> sizes;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (!info.quantized || info.shape.size() < 2 || info.role.isInTower)
            continue;
        const Projection projection = info.role.layer ? info.role.projection : Projection::None;
        const bool splitsInputs = projection == Projection::Output || projection == Projection::Down;
        const bool splitsOutputs = isSplitByOutputs(projection) && info.role.branch != Branch::Indexer;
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
            const bool isCopied = (projection == Projection::Key || projection == Projection::Value) &&
                                  keyHeads > 0 && keyHeads < size;
            const std::int64_t slices =
                (isCopied ? keyHeads : size) * (projection == Projection::GateUp ? 2 : 1);
            return size > 1 && slices > 1 && length % (slices * side) != 0;
        });
    }
    return sizes;
}

} // namespace quantloupe
