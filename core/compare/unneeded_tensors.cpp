#include "core/compare/unneeded_tensors.h"

#include "core/model/gguf_names.h"

namespace quantloupe {
namespace {

/// A model has a few embeddings and heads. The limit bounds the reading where thousands are named so.
constexpr std::size_t mostTiedTables = 64;

bool isEmbeddingOrHead(const Candidate& candidate)
{
    return candidate.role.kind == TensorKind::Embedding || candidate.role.kind == TensorKind::Head ||
           tieOfKey(candidate.key);
}

/// Training changes every row of an untied head, so three rows tell it from a tied one.
bool haveEqualRows(const Tensor& left, const Tensor& right)
{
    const TensorInfo& info = left.info();
    if (info.shape != right.info().shape || info.shape.size() != 2 || info.elements() == 0 ||
        !info.unreadable.empty() || !right.info().unreadable.empty())
        return false;
    const Extent matrix = info.storedExtent();
    std::vector<float> ours(std::min<std::int64_t>(matrix.cols, 4096));
    std::vector<float> theirs(ours.size());
    DecodeContext context;
    for (const std::int64_t row : {std::int64_t{0}, matrix.rows / 2, matrix.rows - 1}) {
        const Rect rect{0, row, 0, 1, std::ssize(ours)};
        left.decode(rect, ours.data(), context);
        right.decode(rect, theirs.data(), context);
        if (ours != theirs)
            return false;
    }
    return true;
}

std::string_view componentOf(const Candidate& candidate, const Checkpoint& holder)
{
    return pipelineComponentOf(candidate.info().name, holder.components.size() > 1);
}

OptionalModule moduleOf(const Candidate& candidate, const Checkpoint& holder)
{
    return optionalModuleOf(candidate.key, candidate.role, holder.model);
}

/// Any name passes on a side that is no GGUF.
bool lacksKnownGgufName(const Candidate& candidate, const PairingSide& side)
{
    return !side.isGguf || !nameBeforeGguf(candidate.name, *side.model.family);
}

} // namespace

AbsentTensors::AbsentTensors(const PairingSide& holder, const PairingSide& lacking)
    : m_holder(holder), m_lacking(lacking)
{
    if (std::ranges::all_of(holder.candidates, &Candidate::isPaired))
        return;
    double pairedSurplus = 0;
    for (const Candidate& candidate : holder.candidates) {
        pairedSurplus += (candidate.isPaired ? 1 : -1) * static_cast<double>(candidate.info().elements());
        if (!candidate.isPaired)
            continue;
        m_pairedComponents.insert(componentOf(candidate, *holder.checkpoint));
        m_keptModules.insert(moduleOf(candidate, *holder.checkpoint));
        if (isEmbeddingOrHead(candidate) && m_pairedTables.size() < mostTiedTables)
            m_pairedTables.push_back(&candidate);
    }
    if (lacking.checkpoint->model.hasTower)
        m_keptModules.insert(OptionalModule::Tower);
    // A comparison that leaves out half of the weights must not pass, whatever the reason.
    if (holder.isGguf == lacking.isGguf || pairedSurplus <= 0)
        return;
    for (const Candidate& candidate : lacking.candidates) {
        if (!candidate.isPaired && lacksKnownGgufName(candidate, lacking) && !candidate.role.isComputed)
            m_unknown.emplace(candidate.info().elements(), &candidate);
    }
}

std::string_view AbsentTensors::whyUnneeded(const Candidate& candidate) const
{
    const Checkpoint& holder = *m_holder.checkpoint;
    const Checkpoint& lacking = *m_lacking.checkpoint;
    if (candidate.role.isComputed)
        return "it is computed from the config";
    if (servesOnlyTraining(candidate.key))
        return "only training uses it";
    if (isTied(candidate))
        return "it is tied to the embeddings";
    if (m_lacking.isGguf && moduleOf(candidate, holder) != OptionalModule::None)
        return "llama.cpp keeps only the language model in this file";
    if (const std::string_view component = componentOf(candidate, holder);
        !component.empty() && lacking.components.size() == 1 && !m_pairedComponents.contains(component))
        return "it belongs to another model of the pipeline";
    if (std::ranges::any_of(lacking.components, &Component::isPartial))
        return "it may be in a shard that was not read";
    return {};
}

bool AbsentTensors::isOfDroppedModule(const Candidate& candidate) const
{
    const OptionalModule module = moduleOf(candidate, *m_holder.checkpoint);
    return module != OptionalModule::None && !m_keptModules.contains(module);
}

const Candidate* AbsentTensors::takeUnknownCounterpart(const Candidate& candidate)
{
    const auto found = m_unknown.lower_bound(candidate.info().elements());
    if (found == m_unknown.end() || found->first != candidate.info().elements() ||
        !lacksKnownGgufName(candidate, m_holder))
        return nullptr;
    return m_unknown.extract(found).mapped();
}

bool AbsentTensors::isTied(const Candidate& candidate) const
{
    const std::optional<Tie> tie = tieOfKey(candidate.key);
    if (tie && !tie->sourceKey.empty() && m_lacking.find(tie->sourceKey) != nullptr)
        return true;
    const ModelDescription& holder = m_holder.checkpoint->model;
    const ModelDescription& lacking = m_lacking.checkpoint->model;
    const std::optional<bool> lackingTies = lacking.tiesEmbeddings;
    const std::optional<bool> holderTies = holder.tiesEmbeddings;
    // llama.cpp takes the embeddings for an absent head. Other loaders do so only if the config allows it.
    if (!m_lacking.isGguf && !lackingTies.value_or(holderTies.value_or(true)))
        return false;
    if (repeatsPairedTable(candidate))
        return true;
    if (!tie || !tie->sourceKey.empty())
        return false;
    // A head that was trained apart is lost, even if the other config now ties it.
    if (holderTies || lackingTies)
        return holderTies.value_or(true);
    // Configs leave out the default, which is to tie.
    return tie->isUsual && (holder.isForTransformers() || lacking.isForTransformers());
}

bool AbsentTensors::repeatsPairedTable(const Candidate& candidate) const
{
    return isEmbeddingOrHead(candidate) && std::ranges::any_of(m_pairedTables, [&](const Candidate* table) {
               return haveEqualRows(*candidate.tensor, *table->tensor);
           });
}

} // namespace quantloupe
