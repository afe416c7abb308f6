#pragma once

#include "core/writing/output_layout.h"
#include "core/writing/shared_ranges.h"

#include <unordered_map>

namespace quantloupe {

/// The values that `quantize` would write for some assignments, computed as they are read. For one thread at
/// a time.
class SimulatedWeights {
public:
    /// `importance` may be null.
    SimulatedWeights(std::span<const Assignment> assignments, std::shared_ptr<const Importance> importance);

    /// Null for a tensor that is kept as it is.
    const Scheme* schemeOf(const Tensor& tensor) const;
    bool rounds(const Tensor& tensor) const { return schemeOf(tensor) != nullptr; }
    /// As readView(), for a tensor that it rounds. A NaN or an infinity stays one.
    void read(const Tensor& tensor, const Rect& rect, float* out, const Execution& execution);

private:
    struct FusedSet {
        Scheme scheme;
        std::vector<const Tensor*> members;
        std::optional<SharedRanges> ranges; ///< Found when the set is first read.
    };

    std::shared_ptr<const Importance> m_importance;
    std::unordered_map<std::size_t, FusedSet> m_sets;
    std::unordered_map<const Tensor*, FusedSet*> m_setOfTensor;
};

} // namespace quantloupe
