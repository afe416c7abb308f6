#pragma once

#include "core/results/result.h"

#include <span>
#include <unordered_map>

namespace quantloupe {

/// Orders tensors by how much they deserve a look: by their gravest finding, then by their least SQNR, and
/// then by name. What it is made from must outlive it.
class TensorConcern {
public:
    explicit TensorConcern(std::span<const Finding> findings, std::span<const TensorAnalysis> tensors = {});

    bool comesBefore(std::string_view left, std::string_view right) const;
    bool hasFinding(std::string_view tensor) const { return of(tensor).gravity > 0; }

private:
    struct Concern {
        int gravity = 0;
        double leastDb = std::numeric_limits<double>::infinity();
    };

    Concern of(std::string_view tensor) const;

    std::unordered_map<std::string_view, Concern> m_concerns;
};

} // namespace quantloupe
