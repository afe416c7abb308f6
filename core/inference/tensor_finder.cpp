#include "core/inference/tensor_finder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/gguf_names.h"
#include "core/model/layer_names.h"
#include "core/model/tensor_key.h"
#include "core/opening/companion_files.h"

namespace quantloupe::inference {
namespace {

std::string keyInModel(const std::string& name, const ModelDescription& model)
{
    return tensorKey(model.isGguf() ? nameBeforeGguf(name, *model.family).value_or(name) : name);
}

} // namespace

TensorFinder::TensorFinder(const Checkpoint& checkpoint) : m_checkpoint(checkpoint)
{
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.role.isInTower)
            continue;
        const auto [entry, isNew] =
            m_untaken.try_emplace(keyInModel(info.name, checkpoint.model), tensor.get());
        if (!isNew) {
            throw inputError("Cannot run {}: {} and {} stand for the same tensor.", checkpoint.title,
                             entry->second->info().name, info.name);
        }
    }
}

const TensorFinder::Untaken::value_type* TensorFinder::find(const Keys& keys) const
{
    for (const std::string& key : keys) {
        if (const auto entry = m_untaken.find(key); entry != m_untaken.end())
            return &*entry;
    }
    return nullptr;
}

std::pair<std::string, const Tensor*> TensorFinder::take(const Keys& keys)
{
    const auto* entry = find(keys);
    if (entry == nullptr) {
        throw inputError(
            "Cannot run {}: it has no tensor for {}. `quantloupe check` lists all that it lacks.",
            m_checkpoint.title, keys.front());
    }
    std::pair<std::string, const Tensor*> taken = *entry;
    m_untaken.erase(taken.first);
    const TensorInfo& info = taken.second->info();
    if (!info.unreadable.empty())
        throw inputError("Cannot run {}: {} cannot be read: {}.", m_checkpoint.title, info.name,
                         info.unreadable);
    return taken;
}

const Tensor* TensorFinder::takeBias(const std::string& key, std::int64_t count)
{
    const Keys keys{key + ".bias"};
    return has(keys) ? values(keys, count) : nullptr;
}

Error TensorFinder::misfit(const Tensor& tensor, const std::string& expected) const
{
    return inputError("Cannot run {}: {} has the shape {}, but its {} calls for {}.", m_checkpoint.title,
                      tensor.info().name, shapeText(tensor.info().shape),
                      m_checkpoint.model.isGguf() ? "metadata" : "config", expected);
}

Weight TensorFinder::weight(const Keys& keys, Extent extent, std::int64_t matrices)
{
    const auto [key, tensor] = take(keys);
    const TensorInfo& info = tensor->info();
    if (info.viewExtent() != extent || info.matrices() != matrices) {
        throw misfit(*tensor,
                     fmt::format("{} and {}{}", countText(extent.rows, "output"),
                                 countText(extent.cols, "input"),
                                 matrices > 1 ? " in each of " + countText(matrices, "expert") : ""));
    }
    if (const auto reason = skipReason(info); reason && info.shape.size() > 1)
        throw inputError("Cannot run {}: {} is no matrix of weights: {}.", m_checkpoint.title, info.name,
                         *reason);
    return {.tensor = tensor, .bias = matrices == 1 ? takeBias(key, extent.rows) : nullptr};
}

Weight TensorFinder::table(const Keys& keys, std::int64_t cols)
{
    const auto* entry = find(keys);
    const std::int64_t rows = entry != nullptr ? entry->second->info().viewExtent().rows : 0;
    return weight(keys, {std::max<std::int64_t>(rows, 2), cols});
}

const Tensor* TensorFinder::values(const Keys& keys, std::int64_t count)
{
    const Tensor* tensor = take(keys).second;
    if (tensor->info().elements() != count || tensor->info().matrices() != 1)
        throw misfit(*tensor, countText(count, "value"));
    return tensor;
}

std::shared_ptr<const Tensor> TensorFinder::array(const Keys& keys, const Shape& shape)
{
    const Tensor* tensor = take(keys).second;
    if (tensor->info().shape != shape || tensor->info().matrices() != 1)
        throw misfit(*tensor, shapeText(shape));
    return *std::ranges::find_if(m_checkpoint.tensors,
                                 [&](const auto& each) { return each.get() == tensor; });
}

NormWeights TensorFinder::norm(const Keys& keys, std::int64_t size, bool addsOne)
{
    const auto* entry = find(keys);
    const Tensor* bias = entry != nullptr ? takeBias(entry->first, size) : nullptr;
    const Tensor* gain = values(keys, size);
    const std::string& name = gain->info().name;
    const ModelDescription& model = m_checkpoint.model;
    const bool hasOneAdded = model.isGguf()
                                 ? ggufAddsOne(name, *model.family)
                                 : metadataText(m_checkpoint, "format") == "mlx" && mlxAddsOne(name, model);
    return {gain, bias, addsOne && !hasOneAdded ? 1.0F : 0.0F};
}

bool TensorFinder::hasInterleavedRows(const Tensor& queries) const
{
    const std::string& name = queries.info().name;
    return ggufPermutedHeads(name, m_checkpoint.model) > 0 || isBornInGgufOrder(name);
}

void TensorFinder::requireAllTaken(std::int64_t layers) const
{
    // A GGUF counts its layers for multi-token prediction among the others.
    ModelDescription model = m_checkpoint.model;
    model.layers = model.isGguf() ? layers : model.layers;
    for (const auto& tensor : m_checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        const std::string key = keyInModel(info.name, model);
        // llama.cpp uses every tensor of a file that it loads, whatever its name.
        const bool isWeight =
            model.isGguf()
                ? !model.isInPredictionLayer(info.role)
                : (info.role.isLearned || info.role.kind == TensorKind::Adapter) && !info.role.isComputed;
        if (isWeight && m_untaken.contains(key) && !servesOnlyTraining(key) &&
            optionalModuleOf(key, info.role, model) == OptionalModule::None) {
            throw inputError(
                "Cannot run {}: its family has no place for {}, and running without that tensor would "
                "give wrong results.",
                m_checkpoint.title, info.name);
        }
    }
}

} // namespace quantloupe::inference
