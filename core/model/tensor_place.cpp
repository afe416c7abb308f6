#include "core/model/tensor_place.h"

#include "core/base/text.h"
#include "core/model/parsed_name.h"

namespace quantloupe {
namespace {

std::string labelInLayer(const ParsedName& parsed)
{
    std::string label;
    for (const std::string& qualifier : parsed.qualifiers)
        label += qualifier + ' ';
    if (parsed.kind == TensorKind::Router && parsed.leaf != "shared_expert_gate")
        return label.ends_with("router ") ? label.substr(0, label.size() - 1) : label + "router";
    const std::string_view projection = projectionLabel(parsed.projection);
    return label.append(projection.empty() ? withoutAffixes(parsed.leaf) : projection);
}

/// Attention comes before the feed-forward block. In each, the plain projections come first and the shared
/// expert last, and a router comes before the experts.
int flowOrder(const ParsedName& parsed)
{
    const bool isRouter = parsed.kind == TensorKind::Router;
    const int group = parsed.branch == Branch::SharedExpert    ? 2
                      : parsed.qualifiers.empty() && !isRouter ? 0
                                                               : 1;
    constexpr int stepsInGroup = 100;
    return (((parsed.isUnderAttention ? 0 : 3) + group) * stepsInGroup) +
           (isRouter ? 0 : 1 + static_cast<int>(parsed.projection));
}

} // namespace

TensorPlace placeOf(std::string_view name)
{
    const ParsedName parsed(name);
    TensorPlace place{.list = parsed.list,
                      .layer = parsed.layer,
                      .path = parsed.path,
                      .isInDecoder = contains(parsed.list, "decoder"),
                      .expert = parsed.expert};
    if (place.path.empty()) {
        place.label = place.path = "weight";
    } else if (constexpr std::string_view prefix = "model."; place.layer.empty()) {
        place.label = place.path.substr(place.path.starts_with(prefix) ? prefix.size() : 0);
    } else {
        place.label = labelInLayer(parsed);
        place.order = flowOrder(parsed);
    }
    return place;
}

} // namespace quantloupe
