#pragma once

#include "core/inference/model_weights.h"
#include "core/model/weight_slots.h"

#include <quantloupe/error.h>

#include <unordered_map>

namespace quantloupe::inference {

/// The keys that one tensor may have.
using Keys = std::vector<std::string>;

/// Hands out a checkpoint's tensors by their keys, each one once. Where a tensor is absent, unreadable or of
/// another size than asked for, it throws an input Error.
class TensorFinder {
public:
    explicit TensorFinder(const Checkpoint& checkpoint);

    bool has(const Keys& keys) const { return find(keys) != nullptr; }
    /// With its bias, if it has one. A stack must have `matrices` of that extent.
    Weight weight(const Keys& keys, Extent extent, std::int64_t matrices = 1);
    /// A matrix with any number of rows.
    Weight table(const Keys& keys, std::int64_t cols);
    /// In any shape.
    const Tensor* values(const Keys& keys, std::int64_t count);
    /// In just that shape.
    std::shared_ptr<const Tensor> array(const Keys& keys, const Shape& shape);
    /// `addsOne` says whether the family's gain is 1 + w.
    NormWeights norm(const Keys& keys, std::int64_t size, bool addsOne);

    /// Whether the rows of this projection of queries have RoPE's pairs side by side.
    bool hasInterleavedRows(const Tensor& queries) const;
    /// Throws if a weight of the language model is left, since running without it would give a wrong result.
    /// `layers` is the number that run.
    void requireAllTaken(std::int64_t layers) const;

private:
    using Untaken = std::unordered_map<std::string, const Tensor*>;

    const Untaken::value_type* find(const Keys& keys) const;
    std::pair<std::string, const Tensor*> take(const Keys& keys);
    const Tensor* takeBias(const std::string& key, std::int64_t count);
    Error misfit(const Tensor& tensor, const std::string& expected) const;

    const Checkpoint& m_checkpoint;
    Untaken m_untaken;
};

} // namespace quantloupe::inference
