#include "core/writing/quantizable.h"

#include "core/formats/dtype_traits.h"
#include "core/model/module_names.h"

#include <unordered_map>

namespace quantloupe {
namespace {

struct KeptBecause {
    std::string_view reason;
    bool isOptional = false;
};

/// Says which tensors are ordinary linear layers, and why each other one stays as it is.
class KeepRules {
public:
    explicit KeepRules(const Checkpoint& checkpoint)
        : m_model(checkpoint.model),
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
        return judgeMatrix(role);
    }

private:
    KeptBecause judgeMatrix(const TensorRole& role) const
    {
        const bool isHeadFree = m_model.isBare() || m_model.tiesEmbeddings == false;
        if (role.kind == TensorKind::Head)
            return {isHeadFree ? "the head" : "a head that may be tied to the embeddings", isHeadFree};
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
        return {};
    }

    const ModelDescription& m_model;
    bool m_isAllInOne; ///< A diffusion model, perhaps with its text encoders and VAE.
};

} // namespace

std::vector<Assignment> classifyTensors(const Checkpoint& checkpoint, bool fusesSets)
{
    const KeepRules rules(checkpoint);
    std::unordered_map<std::string, std::size_t> fusedSets;
    std::unordered_map<std::string_view, std::size_t> expertSets;
    std::vector<Assignment> assignments;
    assignments.reserve(checkpoint.tensors.size());
    for (const auto& tensor : checkpoint.tensors) {
        const std::size_t index = assignments.size();
        const auto [reason, isOptional] = rules.judge(*tensor);
        Assignment& assignment = assignments.emplace_back(
            Assignment{tensor.get(), std::nullopt, std::string(reason), index, index, isOptional});
        if (!fusesSets || (!reason.empty() && !isOptional))
            continue;
        const std::string& name = tensor->info().name;
        if (std::optional<std::string> fused = fusedModuleOf(name))
            assignment.fusedSet = fusedSets.try_emplace(std::move(*fused), index).first->second;
        const std::optional<std::string_view> experts = expertsModuleOf(name);
        assignment.schemeSet =
            experts ? expertSets.try_emplace(*experts, index).first->second : assignment.fusedSet;
    }
    return assignments;
}

} // namespace quantloupe
