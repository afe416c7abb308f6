#pragma once

#include "core/compare/tensor_view.h"
#include "core/opening/checkpoint.h"

#include <unordered_map>

namespace quantloupe {

/// Positions by name. A name that was added twice has none, since it would pair ambiguously.
class UniqueNames {
public:
    /// The text must outlive this.
    void add(std::string_view name, std::size_t position);
    std::optional<std::size_t> find(std::string_view name) const;

private:
    std::unordered_map<std::string_view, std::optional<std::size_t>> m_positions;
};

/// A tensor on its way to being paired.
struct Candidate {
    std::shared_ptr<const Tensor> tensor;
    std::string name; ///< After `--map`.
    std::string key;  ///< tensorKey() of the name that transformers gives it.
    TensorRole role;  ///< By that name.
    MatrixStack stack;
    bool isOrientationKnown = false; ///< Else `stack.isTurned` may only lack a config to be true.
    bool isInterleaved = false;      ///< Its rows are of gate and up by turns, as in gpt-oss.
    std::int64_t permutedHeads = 0;
    float offset = 0;         ///< What was added to its values.
    bool isGainInMlx = false; ///< A norm that mlx-lm stores as 1 + w.
    bool isPaired = false;

    const TensorInfo& info() const { return tensor->info(); }
};

/// One of the two checkpoints.
struct PairingSide {
    /// `names` has one for each tensor.
    PairingSide(const Checkpoint& own, std::vector<std::string> names, const Checkpoint& opposite);

    /// Null unless exactly one tensor has the key.
    const Candidate* find(std::string_view key) const;

    const Checkpoint* checkpoint;
    bool isGguf = false; ///< Its tensors have been through llama.cpp's converter.
    ModelDescription model;
    std::vector<Candidate> candidates;

private:
    void orientExperts();

    UniqueNames m_keys;
};

} // namespace quantloupe
