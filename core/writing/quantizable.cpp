#include "core/writing/quantizable.h"

#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/assembly.h"
#include "core/layouts/settings.h"
#include "core/results/weight_kind.h"

#include <nlohmann/json.hpp>

#include <unordered_map>

namespace quantloupe {
namespace {

constexpr std::string_view diffusionPrefix = "model.diffusion_model.";

struct KeptBecause {
    std::string_view reason;
    bool isOptional = false;
};

/// The last two words of a module's name that are not numbers.
std::string_view lastWordsOf(std::string_view module)
{
    std::size_t start = module.size();
    for (int words = 0; words < 2 && start != std::string_view::npos && start > 0;) {
        const std::size_t end = start;
        start = module.rfind('.', end - 1);
        words += module.find_first_not_of("0123456789", start + 1) < end ? 1 : 0;
    }
    return module.substr(start + 1);
}

/// The stacks beside which transformers looks for `_scale_inv`.
bool hasFp8Form(const TensorInfo& stack)
{
    return stack.shape.size() == 3 && !stack.inputsFirst &&
           (stack.name.ends_with(".experts.gate_up_proj") || stack.name.ends_with(".experts.down_proj"));
}

class TensorClassifier {
public:
    explicit TensorClassifier(const Checkpoint& checkpoint)
        : m_modelType(lowercase(configString(*checkpoint.config, "model_type"))),
          m_vocabulary(declaredCount(*checkpoint.config, {"vocab_size"})),
          m_isBare(m_modelType.empty() && !checkpoint.config->contains("_class_name")),
          m_isAllInOne(std::ranges::any_of(checkpoint.tensors, [](const auto& tensor) {
              return tensor->info().name.starts_with(diffusionPrefix);
          }))
    {
        const auto saysUntied = [](const Config& config) {
            return configMember(config, "tie_word_embeddings") == false;
        };
        m_isHeadFree = m_isBare || saysUntied(*checkpoint.config) ||
                       saysUntied(configMember(*checkpoint.config, "text_config"));
    }

    KeptBecause classify(const Tensor& tensor) const
    {
        const TensorInfo& info = tensor.info();
        if (info.shape.size() < 2)
            return {"a vector or scalar"};
        if (info.elements() == 0)
            return {"empty"};
        if (!info.quantized && tensor.plain() != nullptr && !isFloat(tensor.plain()->dtype))
            return {"not floating-point"};
        if (info.shape.size() > 2 && kindOfWeight(info.name, info.shape) == WeightKind::Experts)
            return {keptAsStack, hasFp8Form(info)};
        if (info.shape.size() > 2)
            return {"not a matrix"};
        if (info.inputsFirst || isConv1D(info))
            return {keptAsInputsFirst};
        if (info.name.ends_with(".weight"))
            return classifyWeight(info.name, info.shape);
        if (!m_isBare || m_isAllInOne || info.name.ends_with("bias"))
            return {"not a linear layer"};
        return classifyWeight(info.name + ".weight", info.shape);
    }

private:
    bool isConv1D(const TensorInfo& info) const
    {
        return isAmong(m_modelType, {"gpt2", "openai-gpt", "imagegpt", "decision_transformer"}) &&
               holdsInputsFirst("gpt2", info);
    }

    KeptBecause classifyWeight(std::string_view name, const Shape& shape) const
    {
        const WeightKind kind = kindOfWeight(name, shape);
        const std::string_view module = moduleOfWeight(name);
        const std::string_view word = leafName(module);
        const std::string_view words = lastWordsOf(module);
        const bool isInLayer = module.find_first_of("0123456789") != std::string_view::npos;
        if (kind == WeightKind::Head)
            return {m_isHeadFree ? "the head" : "a head that may be tied to the embeddings", m_isHeadFree};
        if (kind == WeightKind::Embedding || contains(words, "embed") || contains(words, "codebook") ||
            contains(word, "rel_pos") || contains(word, "_bias") || isAmong(word, {"emb", "token_types"}))
            return {"an embedding"};
        if (kind == WeightKind::Router)
            return {"a router"};
        if (kind != WeightKind::Linear)
            return {"not a linear layer"};
        if (!isInLayer && shape[0] == m_vocabulary)
            return {"an embedding or a head"};
        if (!isInLayer && isAmong(word, {"score", "classifier", "qa_outputs"}))
            return {"the head", true};
        if (m_isAllInOne && !name.starts_with(diffusionPrefix))
            return {"outside the diffusion model", true};
        if (isInTower(name))
            return {"in an encoder of images or sound", true};
        if (isNamedAsPredictionLayer(name) || word == "eh_proj")
            return {"in a prediction layer", true};
        if (isAmong(word, {"in_proj_a", "in_proj_b", "in_proj_ba"}))
            return {"a gate of linear attention", true};
        return {};
    }

    std::string m_modelType;
    std::optional<std::int64_t> m_vocabulary;
    bool m_isBare;     ///< No loader will build modules from its names, so any matrix will do.
    bool m_isAllInOne; ///< A diffusion model, perhaps with its text encoders and VAE.
    bool m_isHeadFree = false;
};

} // namespace

std::vector<Assignment> classifyTensors(const Checkpoint& checkpoint, bool fusesSets)
{
    const TensorClassifier classifier(checkpoint);
    std::unordered_map<std::string, std::size_t> fusedSets;
    std::unordered_map<std::string_view, std::size_t> expertSets;
    std::vector<Assignment> assignments;
    assignments.reserve(checkpoint.tensors.size());
    for (const auto& tensor : checkpoint.tensors) {
        const std::size_t index = assignments.size();
        const auto [reason, isOptional] = classifier.classify(*tensor);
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
