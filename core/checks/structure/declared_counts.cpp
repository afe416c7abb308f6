// The layers, experts and prediction layers that a config or a GGUF declares, against those in the files.

#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/module_names.h"
#include "core/results/list_text.h"

#include <fmt/core.h>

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
    CountCheck(const ComponentView& view, std::vector<Finding>& findings)
        : m_view(view), m_findings(findings), m_experts(view.model.experts)
    {
    }

    void run()
    {
        for (const Tensor* tensor : m_view.tensors) {
            const TensorInfo& info = tensor->info();
            if (info.role.kind == TensorKind::Adapter)
                return; // An adapter covers what it likes of the model that the config describes.
            if (!info.role.isInTower)
                gather(info);
        }
        checkLayers();
        checkExperts();
    }

private:
    struct ExpertRole {
        const TensorInfo* sample = nullptr;
        Numbers present;
    };

    void gather(const TensorInfo& info)
    {
        const TensorRole& role = info.role;
        m_hasPredictionLayer = m_hasPredictionLayer || role.isNamedAsPrediction;
        if (role.isInLayerList)
            m_layers.insert(*role.layer);
        if (!role.isCountedExpert)
            return;
        if (role.expert) {
            ExpertRole& siblings = m_expertRoles[nameForExpert(info.name, "*")];
            siblings.sample = siblings.sample != nullptr ? siblings.sample : &info;
            siblings.present.insert(*role.expert);
        } else if (role.kind == TensorKind::Experts && info.shape[0] < m_experts) {
            m_shortStacks.push_back(&info);
        }
    }

    void checkLayers()
    {
        if (m_layers.empty() || m_view.model.hasIrregularLayers)
            return;
        const std::int64_t layers = m_view.model.layers;
        if (const Shortfall lack = shortfallOf(m_layers, layers); lack.count > 0) {
            m_findings.push_back(
                {FindingCode::MissingLayers, Severity::Warning, std::nullopt,
                 fmt::format("The {}model declares {}, but no tensor is of {}.", componentName(),
                             countText(layers, "layer"), numberedText("layer", lack.first, lack.count)),
                 countText(layers, "layer"), countText(layers - lack.count, "layer")});
        }
        const std::int64_t extra = m_view.model.predictionLayers;
        if (extra > 0 && layers > 0 && !m_hasPredictionLayer && *m_layers.rbegin() < layers) {
            m_findings.push_back(
                {FindingCode::MissingMtp, Severity::Warning, std::nullopt,
                 fmt::format("The {}model declares {}, but has neither a layer {} nor a tensor named "
                             "mtp, so speculative decoding with it cannot work.",
                             componentName(), countText(extra, "multi-token-prediction layer"), layers),
                 countText(extra, "prediction layer"), "none"});
        }
    }

    void checkExperts()
    {
        for (const auto& [key, role] : m_expertRoles) {
            const Shortfall lack = shortfallOf(role.present, m_experts);
            if (lack.count == 0)
                continue;
            const std::string name = nameForExpert(role.sample->name, std::to_string(lack.first.front()));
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
        m_findings.push_back({FindingCode::MissingExperts, Severity::Warning, name,
                              fmt::format("{}, of the {} that the model declares.", fault, m_experts),
                              countText(m_experts, "expert"), countText(present, "expert")});
    }

    std::string componentName() const
    {
        const std::string& prefix = m_view.component.prefix;
        return prefix.empty() ? "" : prefix.substr(0, prefix.size() - 1) + ' ';
    }

    const ComponentView& m_view;
    std::vector<Finding>& m_findings;
    std::int64_t m_experts;
    Numbers m_layers;
    std::map<std::string, ExpertRole> m_expertRoles;
    std::vector<const TensorInfo*> m_shortStacks;
    bool m_hasPredictionLayer = false;
};

} // namespace

void checkDeclaredCounts(const ComponentView& view, std::vector<Finding>& findings)
{
    if (!view.component.isPartial)
        CountCheck(view, findings).run();
}

} // namespace quantloupe
