// Each tensor against what the family and the config imply: present, and of the right shape.

#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/blueprint.h"

#include <fmt/format.h>

#include <set>

namespace quantloupe {
namespace {

/// "[256, 128]", or "[any, 128]" where the config does not state a size.
std::string expectedShapeText(const Shape& shape)
{
    std::vector<std::string> sizes;
    for (const std::int64_t size : shape)
        sizes.push_back(size > 0 ? std::to_string(size) : "any");
    return fmt::format("[{}]", fmt::join(sizes, ", "));
}

bool fitsExpectedShape(const Shape& found, const Shape& expected)
{
    return std::ranges::equal(found, expected, [](std::int64_t size, std::int64_t wanted) {
        return wanted == 0 || size == wanted;
    });
}

bool mayReplaceProjection(const TensorInfo& info)
{
    const TensorKind kind = info.role.kind;
    return !info.unreadable.empty() || (info.shape.size() > 1 && kind != TensorKind::Router &&
                                        kind != TensorKind::Mask && kind != TensorKind::Bias);
}

class BlueprintCheck {
public:
    BlueprintCheck(const ComponentView& view, const Blueprint& blueprint, std::vector<Finding>& findings)
        : m_view(view), m_blueprint(blueprint), m_findings(findings), m_outer(blueprint.outsideLayers.size())
    {
        for (const ExpectedTensor& expected : blueprint.inEachLayer) {
            if (expected.expertProjection != Projection::None)
                m_expertProjections.push_back(&expected);
        }
    }

    void run()
    {
        for (const Tensor* tensor : m_view.tensors) {
            const TensorInfo& info = tensor->info();
            if (info.role.isInTower || info.role.isNamedAsPrediction)
                continue;
            if (info.role.branch == Branch::RoutedExpert && !m_expertProjections.empty())
                visitExpert(info);
            else
                visit(info);
        }
        if (!m_view.isWholeModel() || !m_prefix)
            return;
        for (const auto& [number, layer] : m_layers) {
            if (!layer.hasOtherMatrix)
                requireLayer(number, layer);
        }
        const auto hasUsualNames = [](const auto& entry) { return !entry.second.hasOtherMatrix; };
        if (m_layers.empty() || m_blueprint.inEachLayer.empty() ||
            std::ranges::any_of(m_layers, hasUsualNames))
            requireOuterTensors();
    }

private:
    struct Layer {
        std::vector<bool> has; ///< For each of Blueprint::inEachLayer.
        /// The layer is fused, or named for another runtime, so an absent name proves nothing.
        bool hasOtherMatrix = false;
    };

    Layer& layerNumbered(std::uint32_t number)
    {
        Layer& layer = m_layers[number];
        layer.has.resize(m_blueprint.inEachLayer.size());
        return layer;
    }

    void visit(const TensorInfo& info)
    {
        const Blueprint::Match match = m_blueprint.find(m_view.localName(info.name));
        const std::optional<std::uint32_t> number = match.layer ? match.layer : info.role.layer;
        if (number && *number >= m_blueprint.layers)
            return;
        if (match.tensor == nullptr) {
            if (number && (match.layer || info.role.isInLayerList))
                layerNumbered(*number).hasOtherMatrix |= mayReplaceProjection(info) || !match.layer;
            return;
        }
        if (match.layer)
            layerNumbered(*match.layer).has[match.tensor - m_blueprint.inEachLayer.data()] = true;
        else
            m_outer[match.tensor - m_blueprint.outsideLayers.data()] = true;
        // The head lies outside the module that holds the rest.
        if (!m_prefix || match.tensor->need != Need::Optional)
            m_prefix = match.prefix;
        checkShape(info, match.tensor->shape);
    }

    void visitExpert(const TensorInfo& info)
    {
        const TensorRole& role = info.role;
        if (!role.isInLayerList || !role.layer || *role.layer >= m_blueprint.layers ||
            role.kind == TensorKind::Bias)
            return;
        Layer& layer = layerNumbered(*role.layer);
        const bool isFused = role.projection == Projection::GateUp;
        bool isKnown = false;
        for (const ExpectedTensor* expected : m_expertProjections) {
            const Projection projection = expected->expertProjection;
            if (isFused ? projection == Projection::Down : projection != role.projection)
                continue;
            layer.has[expected - m_blueprint.inEachLayer.data()] = true;
            if (!std::exchange(isKnown, true))
                checkShape(info,
                           isFused ? Shape{2 * expected->shape[0], expected->shape[1]} : expected->shape);
        }
        layer.hasOtherMatrix |= !isKnown && role.isLearned && mayReplaceProjection(info);
    }

    /// For a stack of experts, `expected` is the shape of one. The count is checked with the declared counts.
    void checkShape(const TensorInfo& info, Shape expected)
    {
        if (!info.unreadable.empty() || isUngathered(info))
            return;
        if (info.inputsFirst)
            std::ranges::reverse(expected);
        if (info.role.isStack) {
            expected.insert(expected.begin(), info.shape[0]);
            // Releases of transformers store the same stack either way round.
            if (fitsExpectedShape({info.shape[0], info.shape[2], info.shape[1]}, expected))
                return;
        }
        if (fitsExpectedShape(info.shape, expected))
            return;
        m_findings.push_back(
            {FindingCode::TensorShape, Severity::Error, info.name,
             fmt::format("{} is {}, but the sizes in the {} make it {}, so loaders will refuse the model.",
                         info.name, shapeText(info.shape), sourceOfSizes(), expectedShapeText(expected)),
             expectedShapeText(expected), shapeText(info.shape)});
    }

    void requireLayer(std::uint32_t number, const Layer& layer)
    {
        std::set<Need> needs{Need::Always};
        for (std::size_t index = 0; index < layer.has.size(); ++index) {
            if (layer.has[index])
                needs.insert(m_blueprint.inEachLayer[index].need);
        }
        needs.erase(Need::Optional);
        if (!needs.contains(Need::LinearAttention))
            needs.insert(Need::FullAttention);
        if (!needs.contains(Need::Dense) && !needs.contains(Need::Experts))
            needs.insert(m_expertProjections.empty() ? Need::Dense : Need::Experts);
        for (std::size_t index = 0; index < layer.has.size(); ++index) {
            const ExpectedTensor& expected = m_blueprint.inEachLayer[index];
            if (!layer.has[index] && needs.contains(expected.need))
                reportAbsent(expected, number);
        }
    }

    void requireOuterTensors()
    {
        // Of two tied tensors, a file may hold either.
        if (m_outer[1] && m_view.model.tiesEmbeddings != false && !m_view.model.isGguf())
            m_outer[0] = true;
        for (std::size_t index = 0; index < m_outer.size(); ++index) {
            if (!m_outer[index] && m_blueprint.outsideLayers[index].need == Need::Always)
                reportAbsent(m_blueprint.outsideLayers[index], std::nullopt);
        }
        if (m_layers.empty()) {
            const std::string layers = countText(m_blueprint.layers, "layer");
            m_findings.push_back(
                {FindingCode::MissingTensor, Severity::Error, std::nullopt,
                 fmt::format("The {} declares {}, but the files hold no tensor of any layer.",
                             sourceOfSizes(), layers),
                 layers, "none"});
        }
    }

    void reportAbsent(const ExpectedTensor& expected, std::optional<std::uint32_t> layer)
    {
        const std::string name =
            m_view.component.prefix + m_blueprint.nameOf(expected, layer, m_prefix.value_or(""));
        m_findings.push_back(
            {FindingCode::MissingTensor, Severity::Error, name,
             fmt::format("{} is absent{}. Models of the type {} need it, so loaders will fill it at random "
                         "or refuse the model.",
                         name, expected.expertProjection == Projection::None ? "" : " for every expert",
                         m_blueprint.familyName),
             expectedShapeText(expected.shape), "none"});
    }

    std::string_view sourceOfSizes() const { return m_view.model.isGguf() ? "GGUF's metadata" : "config"; }

    const ComponentView& m_view;
    const Blueprint& m_blueprint;
    std::vector<Finding>& m_findings;
    std::vector<const ExpectedTensor*> m_expertProjections;
    std::vector<bool> m_outer;
    std::map<std::uint32_t, Layer> m_layers;
    std::optional<std::string> m_prefix; ///< Nothing until a tensor has one of the family's names.
};

} // namespace

void checkExpectedTensors(const ComponentView& view, std::vector<Finding>& findings)
{
    if (const std::optional<Blueprint> blueprint = view.blueprint())
        BlueprintCheck(view, *blueprint, findings).run();
}

} // namespace quantloupe
