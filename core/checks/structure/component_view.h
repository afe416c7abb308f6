#pragma once

#include "core/model/blueprint.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// A component of a checkpoint with its logical tensors, as the rules of structure see it.
struct ComponentView {
    const Checkpoint& checkpoint;
    const Component& component;
    const Config& config;
    const Config& settings; ///< Of quantization; null if there are none.
    const ModelDescription& model;
    Convention declared;
    std::string method;                 ///< The name of `declared` in the config, for messages.
    std::vector<const Tensor*> tensors; ///< In natural order.

    /// The name that the component's own config knows.
    std::string_view localName(std::string_view name) const { return name.substr(component.prefix.size()); }
    std::string_view localName(const Tensor& tensor) const { return localName(tensor.info().name); }
    bool hasQuantizedWeights() const;
    /// Whether its files should hold all that the config describes. An adapter, a draft model, and a file
    /// that merely lies beside a config need not.
    bool isWholeModel() const;
    std::optional<Blueprint> blueprint() const { return Blueprint::of(config, checkpoint.metadata, model); }
    bool declaresAnyOf(std::initializer_list<Convention> conventions) const;
};

std::vector<ComponentView> viewComponents(const Checkpoint& checkpoint);

/// Whether it is a weight without any size, as DeepSpeed and FSDP leave those that another GPU holds.
bool isUngathered(const TensorInfo& tensor);

} // namespace quantloupe
