#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/layer_names.h"

#include <fmt/core.h>

namespace quantloupe {

void checkWrappedNames(const ComponentView& view, std::vector<Finding>& findings)
{
    // Only the usual files of a folder are given to from_pretrained().
    if (view.model.isBare() || view.model.hasOwnCode || view.checkpoint.folder.empty())
        return;
    for (const Tensor* tensor : view.tensors) {
        const std::string_view wrapper = trainingWrapperIn(view.localName(*tensor));
        if (wrapper.empty())
            continue;
        const std::string& name = tensor->info().name;
        findings.push_back({FindingCode::WrappedNames, Severity::Error, name,
                            fmt::format("{} has \"{}\" in its name, which a wrapper added during training. "
                                        "Loaders will not find the tensor, and will use random values.",
                                        name, wrapper),
                            "no wrapper", std::string(wrapper)});
    }
}

} // namespace quantloupe
