#pragma once

#include "core/base/matrix_view.h"
#include "core/layouts/tensor.h"
#include "core/results/evaluation.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// Measures what enters the linear layers of a model. For one thread at a time.
class RangeRecorder {
public:
    /// `tokens` is the number of all tokens in the pass.
    explicit RangeRecorder(std::int64_t tokens);
    ~RangeRecorder();

    /// `tokenOfRow` has the number of each row's token within the pass. A weight may come several times.
    void add(const TensorInfo& weight, MatrixView input, std::span<const std::int64_t> tokenOfRow,
             const Execution& execution);
    /// Of the weights that came since the last call, in the order of their first coming.
    std::vector<ActivationRange> takeRanges();

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace quantloupe
