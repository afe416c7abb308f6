// The layers, experts and prediction layers that a config or a GGUF declares, against those in the files.

#include "core/base/text.h"
#include "core/checks/structure/part_view.h"
#include "core/layouts/gguf_names.h"
#include "core/layouts/settings.h"
#include "core/results/list_text.h"
#include "core/results/tensor_place.h"
#include "core/results/weight_kind.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

namespace quantloupe {
namespace {

using Numbers = std::set<std::int64_t>;

struct Shortfall {
    std::int64_t count = 0;
    std::vector<std::int64_t> first;
};

Shortfall shortfallOf(const Numbers& present, std::int64_t declared)
{
    constexpr std::int64_t mostNamed = 6;
    Shortfall lack{declared - std::distance(present.begin(), present.lower_bound(declared))};
    for (std::int64_t number = 0; std::ssize(lack.first) < std::min(lack.count, mostNamed); ++number) {
        if (!present.contains(number))
            lack.first.push_back(number);
    }
    return lack;
}

class CountCheck {
public:
    CountCheck(const PartView& view, std::vector<Finding>& findings)
        : m_view(view), m_findings(findings),
          m_experts(declared("expert_count", {"n_routed_experts", "num_local_experts", "num_experts"}))
    {
    }

    void run()
    {
        for (const Tensor* tensor : m_view.tensors) {
            const std::string_view name = m_view.localName(*tensor);
            if (contains(name, "lora_"))
                return; // An adapter covers what it likes of the model that the config describes.
            if (!isInTower(name))
                gather(tensor->info(), name);
        }
        checkLayers();
        checkExperts();
    }

private:
    struct ExpertRole {
        const TensorInfo* sample = nullptr;
        Numbers present;
    };

    std::int64_t declared(const char* ggufKey, std::initializer_list<std::string_view> keys) const
    {
        const Metadata& metadata = m_view.checkpoint.metadata;
        const auto entry = metadata.find(ggufArchitecture(metadata) + '.' + ggufKey);
        const auto count =
            entry != metadata.end() ? layerNumber(entry->second) : declaredCount(m_view.config, keys);
        return std::max<std::int64_t>(count.value_or(0), 0);
    }

    void gather(const TensorInfo& info, std::string_view name)
    {
        const TensorPlace place = placeOf(name);
        const std::string_view holder = std::string_view(place.stack).substr(place.stack.rfind('.') + 1);
        const auto layer = layerNumber(place.layer);
        if (isNamedAsPredictionLayer(name))
            m_hasPredictionLayer = true;
        if (layer && !contains(place.stack, "mtp") &&
            isAmong(holder, {"layers", "layer", "h", "block", "blocks", "blk"}))
            m_layers.insert(*layer);
        if (contains(name, "shared") || contains(name, "chunk"))
            return;
        if (place.expert) {
            ExpertRole& role = m_expertRoles[fmt::format("{}.{}.{}", place.stack, place.layer, place.path)];
            role.sample = role.sample != nullptr ? role.sample : &info;
            role.present.insert(*place.expert);
        } else if (kindOfWeight(name, info.shape) == WeightKind::Experts && info.shape[0] < m_experts) {
            m_shortStacks.push_back(&info);
        }
    }

    void checkLayers()
    {
        // In these, layers share weights or have none.
        if (m_layers.empty() || m_view.config.contains("num_hidden_groups") ||
            m_view.config.contains("block_configs"))
            return;
        const std::int64_t layers = declared("block_count", {"num_hidden_layers", "n_layer"});
        if (const Shortfall lack = shortfallOf(m_layers, layers); lack.count > 0) {
            m_findings.push_back(
                {"missing-layers", Severity::Warning, std::nullopt,
                 fmt::format("The {}model declares {}, but no tensor is of {}.", partName(),
                             countText(layers, "layer"), numberedText("layer", lack.first, lack.count)),
                 countText(layers, "layer"), countText(layers - lack.count, "layer")});
        }
        const auto extra =
            declaredCount(m_view.config, {"num_nextn_predict_layers", "mtp_num_hidden_layers"});
        if (extra > 0 && layers > 0 && !m_hasPredictionLayer && *m_layers.rbegin() < layers) {
            m_findings.push_back(
                {"missing-mtp", Severity::Warning, std::nullopt,
                 fmt::format("The {}model declares {}, but has neither a layer {} nor a tensor named "
                             "mtp, so speculative decoding with it cannot work.",
                             partName(), countText(*extra, "multi-token-prediction layer"), layers),
                 countText(*extra, "prediction layer"), "none"});
        }
    }

    void checkExperts()
    {
        for (const auto& [key, role] : m_expertRoles) {
            const Shortfall lack = shortfallOf(role.present, m_experts);
            if (lack.count == 0)
                continue;
            std::string name = role.sample->name;
            const std::size_t number = name.find_first_of("0123456789", name.rfind("expert"));
            if (number != std::string::npos)
                name.replace(number, name.find_first_not_of("0123456789", number) - number,
                             std::to_string(lack.first.front()));
            addMissingExperts(name, m_experts - lack.count,
                              fmt::format("{} is absent: this weight is missing for {}", name,
                                          numberedText("expert", lack.first, lack.count)));
        }
        for (const TensorInfo* stack : m_shortStacks)
            addMissingExperts(stack->name, stack->shape[0],
                              fmt::format("{} holds {}", stack->name, countText(stack->shape[0], "expert")));
    }

    void addMissingExperts(const std::string& name, std::int64_t present, const std::string& fault)
    {
        m_findings.push_back({"missing-experts", Severity::Warning, name,
                              fmt::format("{}, of the {} that the model declares.", fault, m_experts),
                              countText(m_experts, "expert"), countText(present, "expert")});
    }

    std::string partName() const
    {
        const std::string& prefix = m_view.part.prefix;
        return prefix.empty() ? "" : prefix.substr(0, prefix.size() - 1) + ' ';
    }

    const PartView& m_view;
    std::vector<Finding>& m_findings;
    std::int64_t m_experts;
    Numbers m_layers;
    std::map<std::string, ExpertRole> m_expertRoles;
    std::vector<const TensorInfo*> m_shortStacks;
    bool m_hasPredictionLayer = false;
};

} // namespace

void checkDeclaredCounts(const PartView& view, std::vector<Finding>& findings)
{
    if (!view.part.isPartial)
        CountCheck(view, findings).run();
}

} // namespace quantloupe
