#pragma once

// Stacks of experts, written as a tensor for each expert and projection.

#include "core/importance/importance.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// The first of the matrices that a stack becomes. All of them have its shape.
TensorInfo firstPartOfStack(const TensorInfo& stack);
/// How many there are.
std::int64_t partsOfStack(const TensorInfo& stack);

/// Assignments as the files hold them: each stack that `isSplit` is replaced by its matrices.
class SplitAssignments {
public:
    explicit SplitAssignments(std::span<const Assignment> assignments);
    SplitAssignments(const SplitAssignments&) = delete;
    SplitAssignments& operator=(const SplitAssignments&) = delete;
    ~SplitAssignments();

    std::span<const Assignment> tensors() const { return m_tensors; }
    /// `importance`, which knows the input's tensors, for those of tensors(). Both must outlive the result.
    std::unique_ptr<const Importance> adapt(const Importance& importance) const;

private:
    class Part;
    class PartImportance;

    std::span<const Assignment> m_tensors;
    std::vector<Assignment> m_split;
    std::map<std::string, std::unique_ptr<const Part>> m_parts;
};

} // namespace quantloupe
