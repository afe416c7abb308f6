#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/layer_names.h"

#include <fmt/core.h>

namespace quantloupe {

void checkRepeatedSegments(const ComponentView& view, std::vector<Finding>& findings)
{
    for (const Tensor* tensor : view.tensors) {
        const std::string_view segment = repeatedWord(view.localName(*tensor), view.model);
        if (segment.empty())
            continue;
        const std::string& name = tensor->info().name;
        findings.push_back({FindingCode::RepeatedSegment, Severity::Warning, name,
                            fmt::format("{} repeats \"{}\", so loaders will not find it.", name, segment),
                            std::string(segment), fmt::format("{0}.{0}", segment)});
    }
}

} // namespace quantloupe
