#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"

#include <fmt/core.h>

namespace quantloupe {

void checkEmptyTensors(const ComponentView& view, std::vector<Finding>& findings)
{
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (!isUngathered(info))
            continue;
        findings.push_back({FindingCode::EmptyTensor, Severity::Error, info.name,
                            fmt::format("{} is empty: its shape is {}, as when a model is saved while its "
                                        "weights are still spread over several GPUs.",
                                        info.name, shapeText(info.shape)),
                            "weights", shapeText(info.shape)});
    }
}

} // namespace quantloupe
