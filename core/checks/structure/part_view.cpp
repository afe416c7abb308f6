#include "core/checks/structure/part_view.h"

#include "core/formats/dtype_traits.h"
#include "core/layouts/readers.h"
#include "core/layouts/settings.h"
#include "core/results/tensor_place.h"
#include "core/results/weight_kind.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace quantloupe {

bool PartView::hasQuantizedWeights() const
{
    return std::ranges::any_of(tensors, [](const Tensor* tensor) { return tensor->info().quantized; });
}

std::optional<bool> PartView::tiesEmbeddings() const
{
    const Config& outer = configMember(config, "tie_word_embeddings");
    const Config& inner = configMember(configMember(config, "text_config"), "tie_word_embeddings");
    const bool saysTied = outer == true || inner == true;
    const bool saysUntied = outer == false || inner == false;
    return saysTied == saysUntied ? std::nullopt : std::optional(saysTied);
}

bool PartView::isInPredictionLayer(const Tensor& tensor) const
{
    if (isNamedAsPredictionLayer(localName(tensor)))
        return true;
    const auto layers = declaredCount(config, {"num_hidden_layers"});
    return layers && !isInTower(localName(tensor)) && layerNumber(placeOf(localName(tensor)).layer) >= layers;
}

std::vector<PartView> viewParts(const Checkpoint& checkpoint)
{
    std::vector<PartView> views;
    for (const CheckpointPart& part : checkpoint.parts) {
        PartView view{checkpoint, part, *part.config, quantizationSettings(*part.config),
                      quantizationMethod(*part.config)};
        for (const auto& tensor : checkpoint.tensors) {
            if (tensor->info().name.starts_with(part.prefix))
                view.tensors.push_back(tensor.get());
        }
        views.push_back(std::move(view));
    }
    return views;
}

std::vector<float> readSmallArray(const StoredTensor& array)
{
    constexpr std::int64_t mostElements = 1 << 16;
    const std::int64_t count = elementCount(array.shape);
    if (count == 0 || count > mostElements || array.blocks != nullptr || !isFloat(array.dtype) ||
        !canWiden(array.dtype))
        return {};
    std::vector<float> values(count);
    floatGrid(array, {1, count})({0, 0, 0, 1, count}, values.data());
    return values;
}

std::optional<std::int64_t> layerNumber(std::string_view layer)
{
    std::int64_t number = 0;
    const bool isNumber = std::from_chars(layer.begin(), layer.end(), number).ec == std::errc();
    return isNumber ? std::optional(number) : std::nullopt;
}

} // namespace quantloupe
