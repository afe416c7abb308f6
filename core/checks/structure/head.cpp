#include "core/base/text.h"
#include "core/checks/structure/part_view.h"
#include "core/results/weight_kind.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// A model with a head keeps the rest in a module of its own, which a saved base model or draft lacks.
const TensorInfo* wrappedTokenEmbedding(const PartView& view)
{
    for (const Tensor* tensor : view.tensors) {
        const std::string_view module = moduleOfWeight(view.localName(*tensor));
        for (const char* name :
             {".embed_tokens", ".wte", ".tok_embeddings", ".word_embeddings", ".embed_in"}) {
            if (module.ends_with(name) && tensor->info().shape.size() == 2)
                return &tensor->info();
        }
    }
    return nullptr;
}

bool mayGenerateText(const Config& config)
{
    const Config& classes = configMember(config, "architectures");
    return classes.empty() || std::ranges::any_of(classes, [](const Config& name) {
               const std::string text = name.is_string() ? name.get<std::string>() : "";
               return text.ends_with("ForCausalLM") || text.ends_with("LMHeadModel") ||
                      text.ends_with("ForConditionalGeneration");
           });
}

void findMissingHead(const PartView& view, const TensorInfo& embedding, std::vector<Finding>& findings)
{
    // Under any other name, a head still has a row for each token.
    const auto mayBeHead = [&](const Tensor* tensor) {
        const TensorInfo& info = tensor->info();
        return kindOfWeight(view.localName(*tensor), info.shape) == WeightKind::Head ||
               contains(info.name, "lm_head") ||
               (&info != &embedding && info.shape == embedding.shape &&
                info.name.find_first_of("0123456789") == std::string::npos);
    };
    if (view.part.isPartial || !mayGenerateText(view.config) || std::ranges::any_of(view.tensors, mayBeHead))
        return;
    const std::string name = view.part.prefix + "lm_head.weight";
    findings.push_back(
        {"missing-head", Severity::Warning, name,
         fmt::format("The config says that embeddings are not tied, but there is no {}, so loaders "
                     "will fill it at random or refuse the model.",
                     name),
         shapeText(embedding.shape), "none"});
}

void findLeftoverHead(const PartView& view, std::vector<Finding>& findings)
{
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.quantized && info.layout != "fp8-unscaled" && info.name.ends_with("lm_head.weight")) {
            findings.push_back(
                {"tied-head-quantized", Severity::Warning, info.name,
                 fmt::format("The config ties the head to the embeddings, yet {} is stored as {}; "
                             "loaders may pair its scales with the embeddings' values.",
                             info.name, info.layout),
                 "no head", info.layout});
        }
    }
}

} // namespace

void checkHead(const PartView& view, std::vector<Finding>& findings)
{
    const std::optional<bool> isTied = view.tiesEmbeddings();
    if (isTied == true)
        findLeftoverHead(view, findings);
    else if (const TensorInfo* embedding = isTied ? wrappedTokenEmbedding(view) : nullptr)
        findMissingHead(view, *embedding, findings);
}

} // namespace quantloupe
