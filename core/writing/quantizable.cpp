#include "core/writing/quantizable.h"

#include "core/formats/dtype_traits.h"
#include "core/model/module_names.h"
#include "core/writing/gguf_assignment.h"

#include <unordered_map>

namespace quantloupe {
namespace {

struct KeptBecause {
    std::string_view reason;
    bool isOptional = false;
    bool isSplit = false;
};

bool needsSeparateExperts(const LoaderFacts& facts, Convention layout)
{
    return facts.separateExperts == SeparateExperts::VllmAndCompressed &&
           layout == Convention::CompressedTensors;
}

/// Whether every loader that must read the output reads a tensor for each expert.
bool readsSeparateExperts(const LoaderFacts& facts, Convention layout, std::optional<Loader> target)
{
    if (facts.separateExperts == SeparateExperts::Untried || layout == Convention::ComfyUi)
        return false;
    return facts.separateExperts == SeparateExperts::Both || target == Loader::Vllm ||
           needsSeparateExperts(facts, layout);
}

/// Where only the shapes tell inputs from outputs, a square stack could be split the wrong way round.
bool hasStackOfUnknownOrder(const Checkpoint& checkpoint)
{
    return checkpoint.model.family->expertOrder == ExpertOrder::ByShape &&
           std::ranges::any_of(checkpoint.tensors, [](const auto& tensor) {
               const TensorInfo& info = tensor->info();
               return info.role.kind == TensorKind::Experts && info.shape[1] == info.shape[2];
           });
}

/// Says which tensors are ordinary linear layers, and why each other one stays as it is.
class KeepRules {
public:
    KeepRules(const Checkpoint& checkpoint, const OutputLayout* layout, std::optional<Loader> target)
        : m_model(checkpoint.model), m_facts(loaderFactsOf(m_model)),
          m_splitsStacks(layout != nullptr && readsSeparateExperts(m_facts, layout->convention, target) &&
                         !hasStackOfUnknownOrder(checkpoint)),
          m_knowsAllModules(layout == nullptr || layout->convention == Convention::ComfyUi ||
                            !m_model.isForTransformers() ||
                            (!m_facts.modelTypes.empty() && !m_model.hasOwnCode)),
          m_isAllInOne(std::ranges::any_of(
              checkpoint.tensors, [](const auto& tensor) { return tensor->info().role.isInDiffusionModel; }))
    {
    }

    KeptBecause judge(const Tensor& tensor) const
    {
        const TensorInfo& info = tensor.info();
        const TensorRole& role = info.role;
        if (info.shape.size() < 2)
            return {"a vector or scalar"};
        if (info.elements() == 0)
            return {"empty"};
        if (!info.quantized && tensor.plain() != nullptr && !isFloat(tensor.plain()->dtype))
            return {"not floating-point"};
        if (role.kind == TensorKind::Experts && m_splitsStacks && isSplittable(info))
            return {.isSplit = true};
        // transformers looks for FP8 scales beside its own stacks alone.
        if (role.kind == TensorKind::Experts)
            return {keptAsStack, role.isTransformersStack && !info.inputsFirst};
        if (info.shape.size() > 2)
            return {"not a matrix"};
        if (info.inputsFirst || role.isHeldInputsFirst)
            return {keptAsInputsFirst};
        // Where no loader will build modules from the names, any matrix will do.
        if (!role.isModuleWeight && (!m_model.isBare() || m_isAllInOne))
            return {"not a linear layer"};
        return judgeMatrix(info);
    }

private:
    static bool isSplittable(const TensorInfo& stack)
    {
        const TensorRole& role = stack.role;
        const bool hasHalves = role.projection == Projection::GateUp && stack.viewExtent().rows % 2 == 0;
        return (hasHalves || role.projection == Projection::Down) && expertsModuleOf(stack.name, role) &&
               !role.isNamedAsPrediction && !role.isInTower;
    }

    KeptBecause judgeMatrix(const TensorInfo& info) const
    {
        const TensorRole& role = info.role;
        const bool isHeadFree = m_model.isBare() || m_model.tiesEmbeddings == false;
        if (role.kind == TensorKind::Head)
            return {isHeadFree ? "the head" : "a head that may be tied to the embeddings", isHeadFree};
        if (role.isTokenEmbedding)
            return {"an embedding", m_model.isForTransformers() && m_model.tiesEmbeddings == false};
        if (role.kind == TensorKind::Embedding || role.isInEmbedder)
            return {"an embedding"};
        if (role.kind == TensorKind::Router)
            return {"a router"};
        if (role.kind != TensorKind::Linear && role.kind != TensorKind::TaskHead)
            return {"not a linear layer"};
        if (role.hasRowPerToken)
            return {"an embedding or a head"};
        if (role.kind == TensorKind::TaskHead || role.isInHeadModule)
            return {"the head", true};
        if (m_isAllInOne && !role.isInDiffusionModel)
            return {"outside the diffusion model", true};
        if (role.isInTower)
            return {"in an encoder of images or sound", true};
        if (role.isNamedAsPrediction)
            return {"in a prediction layer", true};
        if (role.projection == Projection::DecayGate)
            return {"a gate of linear attention", true};
        if (role.branch == Branch::Indexer || isListed(info.name, m_facts.plainModules))
            return {"a layer that some loaders take only unquantized", true};
        if (!m_knowsAllModules && !role.isUsualProjection)
            return {keptAsUnknown, true};
        return {};
    }

    const ModelDescription& m_model;
    LoaderFacts m_facts;
    bool m_splitsStacks;
    /// The family's loaders have been run, or no loader builds modules from the model's config.
    bool m_knowsAllModules;
    bool m_isAllInOne; ///< A diffusion model, perhaps with its text encoders and VAE.
};

} // namespace

std::vector<Assignment> classifyTensors(const Checkpoint& checkpoint, const OutputLayout* layout,
                                        std::optional<Loader> target)
{
    if (layout != nullptr && layout->isGguf())
        return classifyForGguf(checkpoint);
    const KeepRules rules(checkpoint, layout, target);
    const LoaderFacts facts = loaderFactsOf(checkpoint.model);
    const bool fusesSets = layout != nullptr && layout->fusesSets;
    std::unordered_map<std::string, std::size_t> fusedSets;
    std::unordered_map<std::string, std::size_t> expertSets;
    std::vector<Assignment> assignments;
    assignments.reserve(checkpoint.tensors.size());
    for (const auto& tensor : checkpoint.tensors) {
        const std::size_t index = assignments.size();
        const auto [reason, isOptional, isSplit] = rules.judge(*tensor);
        Assignment& assignment = assignments.emplace_back(
            Assignment{tensor.get(), std::nullopt, std::string(reason), index, index, isOptional, isSplit});
        if (!fusesSets || (!reason.empty() && !isOptional))
            continue;
        const std::string& name = tensor->info().name;
        if (std::optional<std::string> fused = fusedSetOf(name, facts))
            assignment.fusedSet = fusedSets.try_emplace(std::move(*fused), index).first->second;
        const std::optional<std::string> experts = expertsModuleOf(name, tensor->info().role);
        assignment.schemeSet =
            experts ? expertSets.try_emplace(*experts, index).first->second : assignment.fusedSet;
    }
    return assignments;
}

void settleSplitStacks(std::span<Assignment> tensors, const ModelDescription& model,
                       const OutputLayout& layout)
{
    const auto isQuantizedStack = [](const Assignment& tensor) { return tensor.isSplit && tensor.scheme; };
    if (needsSeparateExperts(loaderFactsOf(model), layout.convention) ||
        std::ranges::any_of(tensors, isQuantizedStack))
        return;
    for (Assignment& tensor : tensors)
        tensor.isSplit = false;
}

} // namespace quantloupe
