#pragma once

// What the runtime that must load an output allows to be written, and what users are told about it.

#include "core/checks/loaders.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// `info` may be null where only the scheme is judged.
WeightForm formOf(const TensorInfo* info, const Scheme& scheme, bool isSplit = false);

/// The rules for one model, layout and target. Without a target, no loader may misread the output, and one
/// must be able to load it.
class LoaderChoice {
public:
    LoaderChoice(const ModelDescription& model, const OutputLayout& layout, std::optional<Loader> target);

    /// Why this tensor must be kept under the scheme, as the end of a sentence; "" if it fits.
    std::string misfit(const Assignment& tensor, const Scheme& scheme) const;
    /// What speaks against planning the scheme for this tensor, as a sentence; "" if nothing does.
    std::string objection(const Assignment& tensor, const Scheme& scheme) const;
    /// Whether layers may differ in their schemes.
    bool allowsMixing() const;
    /// Throws a usage Error that names a target or scheme that works.
    std::vector<LoaderVerdict> approve(std::span<const Assignment> tensors) const;
    /// One for each loader that is known to fall short, and one if no loader is verified.
    std::vector<Finding> findingsOn(std::span<const LoaderVerdict> verdicts) const;
    /// A sentence, with a space in front, on a common scheme that is known to load. Empty if there is none.
    std::string schemeAdvice(std::span<const Assignment> tensors) const;

private:
    const LoaderVerdict* findObstacle(std::span<const LoaderVerdict> verdicts) const;
    std::string advice(std::span<const Assignment> tensors, std::span<const LoaderVerdict> verdicts) const;

    const ModelDescription& m_model;
    const OutputLayout& m_layout;
    std::optional<Loader> m_target;
    LoaderJudge m_judge;
};

/// `layout`, or else the only one that the target reads, or else "". Throws a usage Error if they conflict.
std::string layoutForTarget(std::string_view layout, std::optional<Loader> target);

/// Sentences on the runtimes that load an output, and on those that are unverified for it.
std::vector<std::string> howToLoad(std::span<const LoaderVerdict> verdicts, const OutputLayout& layout,
                                   const fs::path& output);

} // namespace quantloupe
