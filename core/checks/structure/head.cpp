#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/model/module_names.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// A model with a head keeps the rest in a module of its own, which a saved base model or draft lacks.
const TensorInfo* wrappedTokenEmbedding(const ComponentView& view)
{
    for (const Tensor* tensor : view.tensors) {
        const bool isWrapped = !modulePrefix(moduleOfWeight(view.localName(*tensor))).empty();
        if (tensor->info().role.isTokenEmbedding && isWrapped)
            return &tensor->info();
    }
    return nullptr;
}

void findMissingHead(const ComponentView& view, const TensorInfo& embedding, std::vector<Finding>& findings)
{
    // Under any other name, a head still has a row for each token.
    const auto mayBeHead = [&](const Tensor* tensor) {
        const TensorInfo& info = tensor->info();
        return info.role.kind == TensorKind::Head || info.role.isInHeadModule ||
               (&info != &embedding && !info.role.layer &&
                (info.shape == embedding.shape || (info.role.hasRowPerToken && info.shape.size() == 2)));
    };
    if (view.component.isPartial || !view.model.mayGenerateText ||
        std::ranges::any_of(view.tensors, mayBeHead))
        return;
    const std::string name = view.component.prefix + weightOfModule(headModule);
    findings.push_back(
        {FindingCode::MissingHead, Severity::Warning, name,
         fmt::format("The config says that embeddings are not tied, but there is no {}, so loaders "
                     "will fill it at random or refuse the model.",
                     name),
         shapeText(embedding.shape), "none"});
}

void findLeftoverHead(const ComponentView& view, std::vector<Finding>& findings)
{
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.quantized && info.encoding.span != ScaleSpan::Unscaled &&
            info.role.kind == TensorKind::Head && info.role.isInHeadModule) {
            findings.push_back(
                {FindingCode::TiedHeadQuantized, Severity::Warning, info.name,
                 fmt::format("The config ties the head to the embeddings, yet {} is stored as {}; "
                             "loaders may pair its scales with the embeddings' values.",
                             info.name, info.layout),
                 "no head", info.layout});
        }
    }
}

} // namespace

void checkHead(const ComponentView& view, std::vector<Finding>& findings)
{
    const std::optional<bool> isTied = view.model.tiesEmbeddings;
    if (isTied == true)
        findLeftoverHead(view, findings);
    else if (const TensorInfo* embedding = isTied ? wrappedTokenEmbedding(view) : nullptr)
        findMissingHead(view, *embedding, findings);
}

} // namespace quantloupe
