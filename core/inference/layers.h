#pragma once

// A model from its tokens to its last hidden state. The state has a row for each token of all windows.

#include "core/inference/run.h"
#include "core/tokens/token_windows.h"

namespace quantloupe::inference {

/// The hidden state before the first layer.
Workspace::Buffer embed(Workspace& workspace, const RunnableModel& model, const TokenWindows& windows);

/// How many tokens go through a layer together: whole windows, and enough to pay for decoding its weights.
/// Beyond that, as many as keep its widest activations within `floats`.
std::int64_t tokensInBatch(const Architecture& model, std::int64_t context, std::int64_t floats);

/// One layer, for one batch. With a tape, only the result's gradient is of use, and not its values.
Activations runLayer(Run& run, std::int64_t layer, const Activations& input);

/// Takes the state through one layer, in place. `observer` may be null.
void advanceState(Workspace& workspace, const RunnableModel& model, std::int64_t layer, MatrixView state,
                  std::int64_t context, ProductObserver* observer = nullptr);

/// Whether it holds neither NaN nor infinity.
bool isFiniteState(const Workspace& workspace, MatrixView state);

} // namespace quantloupe::inference
