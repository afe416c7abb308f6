#include "core/writing/split_stacks.h"

#include "core/base/error.h"
#include "core/importance/adapted_importance.h"
#include "core/model/loader_facts.h"

#include <utility>

namespace quantloupe {
namespace {

std::int64_t partsOfExpert(const TensorInfo& stack)
{
    return stack.role.projection == Projection::GateUp ? 2 : 1;
}

TensorInfo describePart(const TensorInfo& stack, std::int64_t part)
{
    const std::int64_t each = partsOfExpert(stack);
    TensorInfo info = stack;
    TensorRole& role = info.role;
    role.kind = TensorKind::Linear;
    role.expert = static_cast<std::uint32_t>(part / each);
    if (each == 2)
        role.projection = part % 2 == 0 ? Projection::Gate : Projection::Up;
    role.isStack = role.isTransformersStack = role.isHeldInputsFirst = info.inputsFirst = false;
    role.isModuleWeight = true;
    info.name =
        weightOfExpert(expertsModuleOf(stack.name, stack.role).value_or(""), part / each, role.projection);
    info.shape = {stack.viewExtent().rows / each, stack.viewExtent().cols};
    info.storedBytes /= partsOfStack(stack);
    return info;
}

} // namespace

TensorInfo firstPartOfStack(const TensorInfo& stack)
{
    return describePart(stack, 0);
}

std::int64_t partsOfStack(const TensorInfo& stack)
{
    return stack.matrices() * partsOfExpert(stack);
}

/// One projection of one expert, with outputs as rows.
class SplitAssignments::Part final : public Tensor {
public:
    Part(const Tensor& stack, std::int64_t part)
        : Tensor(describePart(stack.info(), part)), m_stack(stack),
          m_expert(part / partsOfExpert(stack.info())),
          m_firstRow(part % partsOfExpert(stack.info()) * info().shape[0])
    {
    }

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        readView(m_stack, {m_expert, m_firstRow + rect.row, rect.col, rect.rows, rect.cols}, out, context);
    }

    const TensorInfo& stack() const { return m_stack.info(); }

    std::shared_ptr<const MatrixImportance> importanceIn(const Importance& importance) const
    {
        auto whole = importance.of(stack(), m_expert);
        if (!whole || whole->outputs.empty())
            return whole;
        const auto first = whole->outputs.begin() + m_firstRow;
        return std::make_shared<MatrixImportance>(
            MatrixImportance{whole->inputs, {first, first + info().shape[0]}});
    }

private:
    const Tensor& m_stack;
    std::int64_t m_expert;
    std::int64_t m_firstRow;
};

class SplitAssignments::PartImportance final : public AdaptedImportance {
public:
    PartImportance(const Importance& whole, const SplitAssignments& split)
        : AdaptedImportance(whole), m_split(split)
    {
    }

    bool covers(const TensorInfo& tensor) const override { return original().covers(sourceOf(tensor)); }
    std::shared_ptr<const MatrixImportance> of(const TensorInfo& tensor, std::int64_t matrix) const override
    {
        const Part* part = partOf(tensor);
        return part != nullptr ? part->importanceIn(original()) : original().of(tensor, matrix);
    }
    bool weighsOutputs(const TensorInfo& tensor) const override
    {
        return original().weighsOutputs(sourceOf(tensor));
    }

private:
    const Part* partOf(const TensorInfo& tensor) const
    {
        const auto entry = m_split.m_parts.find(tensor.name);
        return entry == m_split.m_parts.end() ? nullptr : entry->second.get();
    }

    const TensorInfo& sourceOf(const TensorInfo& tensor) const
    {
        const Part* part = partOf(tensor);
        return part != nullptr ? part->stack() : tensor;
    }

    const SplitAssignments& m_split;
};

SplitAssignments::SplitAssignments(std::span<const Assignment> assignments) : m_tensors(assignments)
{
    if (std::ranges::none_of(assignments, &Assignment::isSplit))
        return;
    std::vector<std::size_t> newIndex;
    for (Assignment assignment : assignments) {
        newIndex.push_back(m_split.size());
        assignment.fusedSet = newIndex[assignment.fusedSet];
        assignment.schemeSet = newIndex[assignment.schemeSet];
        if (!std::exchange(assignment.isSplit, false)) {
            m_split.push_back(std::move(assignment));
            continue;
        }
        const Tensor& stack = *assignment.tensor;
        const bool sharesScales = assignment.scheme && assignment.scheme->recipe.coding != Coding::Integer;
        for (std::int64_t index = 0; index < partsOfStack(stack.info()); ++index) {
            auto part = std::make_unique<const Part>(stack, index);
            const bool followsGate = sharesScales && index % partsOfExpert(stack.info()) == 1;
            assignment.tensor = part.get();
            assignment.fusedSet = m_split.size() - (followsGate ? 1 : 0);
            const std::string name = part->info().name;
            if (!m_parts.try_emplace(name, std::move(part)).second)
                throw inputError("Two stacks of experts would both be written as {}.", name);
            m_split.push_back(assignment);
        }
    }
    m_tensors = m_split;
}

SplitAssignments::~SplitAssignments() = default;

std::unique_ptr<const Importance> SplitAssignments::adapt(const Importance& importance) const
{
    return std::make_unique<PartImportance>(importance, *this);
}

} // namespace quantloupe
