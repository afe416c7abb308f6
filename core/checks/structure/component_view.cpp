#include "core/checks/structure/component_view.h"

#include "core/layouts/settings.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

bool ComponentView::hasQuantizedWeights() const
{
    return std::ranges::any_of(tensors, [](const Tensor* tensor) { return tensor->info().quantized; });
}

bool ComponentView::isWholeModel() const
{
    const auto marksPart = [&](const Tensor* tensor) {
        const TensorRole& role = tensor->info().role;
        return role.kind == TensorKind::Adapter || (!role.layer && marksDraftModel(localName(*tensor)));
    };
    return !component.isPartial && (model.isGguf() || !checkpoint.folder.empty()) &&
           declared != Convention::Unread && std::ranges::none_of(tensors, marksPart);
}

bool ComponentView::declaresAnyOf(std::initializer_list<Convention> conventions) const
{
    return std::ranges::find(conventions, declared) != conventions.end();
}

std::vector<ComponentView> viewComponents(const Checkpoint& checkpoint)
{
    std::vector<ComponentView> views;
    for (const Component& component : checkpoint.components) {
        ComponentView view{checkpoint,
                           component,
                           *component.config,
                           quantizationSettings(*component.config),
                           component.model,
                           declaredConvention(*component.config),
                           quantizationMethod(*component.config)};
        for (const auto& tensor : checkpoint.tensors) {
            if (tensor->info().name.starts_with(component.prefix))
                view.tensors.push_back(tensor.get());
        }
        views.push_back(std::move(view));
    }
    return views;
}

bool isUngathered(const TensorInfo& tensor)
{
    return (tensor.role.isModuleWeight || tensor.role.isBareProjection) && !tensor.shape.empty() &&
           std::ranges::count(tensor.shape, 0) == std::ssize(tensor.shape);
}

} // namespace quantloupe
