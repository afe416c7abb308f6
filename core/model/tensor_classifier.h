#pragma once

#include "core/base/shape.h"
#include "core/model/model_description.h"

#include <unordered_map>

namespace quantloupe {

/// Gives tensors their roles. It reads each pattern of names once, so a million tensors take little time.
/// A name or family that it does not know is no error. Use it from one thread at a time.
class TensorClassifier {
public:
    explicit TensorClassifier(ModelDescription model = {}) : m_model(std::move(model)) {}

    /// `name` is without a pipeline's prefix, and `shape` is that of the decoded values.
    TensorRole roleOf(std::string_view name, const Shape& shape);

private:
    ModelDescription m_model;
    std::unordered_map<std::string, TensorRole> m_roleOfPattern;
    std::string m_pattern; ///< Kept for its memory.
};

} // namespace quantloupe
