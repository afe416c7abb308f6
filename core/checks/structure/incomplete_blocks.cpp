// In any family, an attention or feed-forward block that lacks a projection which another layer's block has.

#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/layer_names.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

namespace quantloupe {
namespace {

/// By the rest of each name after the layer's number.
using BlockProjections = std::map<std::string_view, const TensorInfo*>;
/// By the start of the names, up to the layer's number.
using BlocksOfLayers = std::map<std::string, BlockProjections>;

/// Layers may share keys and values, and only some may have a gate.
bool isInEveryBlock(Projection projection)
{
    using enum Projection;
    return projection == Query || projection == QueryKeyValue || projection == Output || projection == Up ||
           projection == GateUp || projection == Down;
}

void reportIncompleteBlocks(const Checkpoint& checkpoint, const BlocksOfLayers& blocks,
                            const std::set<std::string>& reported, std::vector<Finding>& findings)
{
    const BlockProjections& fullest =
        std::ranges::max_element(blocks, {}, [](const auto& block) { return block.second.size(); })->second;
    for (const auto& [prefix, block] : blocks) {
        // A block with a projection of its own is of another design.
        if (!std::ranges::all_of(block, [&](const auto& entry) { return fullest.contains(entry.first); }))
            continue;
        for (const auto& [rest, peer] : fullest) {
            const std::string name = prefix + std::string(rest);
            if (block.contains(rest) || !isInEveryBlock(peer->role.projection) || reported.contains(name) ||
                checkpoint.find(name) != nullptr)
                continue;
            findings.push_back({FindingCode::MissingTensor, Severity::Error, name,
                                fmt::format("{} is absent, though other layers have it, so loaders will fill "
                                            "it at random or refuse the model.",
                                            name),
                                shapeText(peer->shape), "none"});
        }
    }
}

} // namespace

void checkIncompleteBlocks(const ComponentView& view, std::vector<Finding>& findings)
{
    const bool statesLayers = view.model.layers > 0 || view.config.contains("num_layers");
    if (!view.isWholeModel() || !statesLayers || view.model.hasIrregularLayers)
        return;
    std::map<std::tuple<std::string_view, Branch, std::string_view>, BlocksOfLayers> lists;
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.role.branch == Branch::RoutedExpert || !info.role.isLinearLayer() ||
            !info.role.isUsualProjection)
            continue;
        const std::string prefix = layerPrefixOf(info.name);
        if (prefix.empty())
            continue;
        const std::string_view name = info.name;
        const std::string_view list = name.substr(0, prefix.find_last_not_of("0123456789.") + 1);
        const std::string_view rest = name.substr(prefix.size());
        // Only some layers may have a second attention module.
        const bool isInModule = info.role.isInAttention() && std::ranges::count(rest, '.') > 1;
        lists[{list, info.role.branch, rest.substr(0, isInModule ? rest.find('.') : 0)}][prefix].emplace(
            rest, &info);
    }
    std::set<std::string> reported;
    for (const Finding& finding : findings) {
        if (finding.tensor)
            reported.insert(*finding.tensor);
    }
    for (const auto& [list, blocks] : lists)
        reportIncompleteBlocks(view.checkpoint, blocks, reported, findings);
}

} // namespace quantloupe
