#pragma once

#include "core/opening/checkpoint.h"
#include "core/results/check_result.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

struct CheckRequest {
    TensorFilter filter;
    bool headersOnly = false;
    bool verifyHashes = false;
    /// A mounted folder or file, whose listed hashes the files must have. Empty for their own.
    fs::path against;
    /// Gets what the headers show, before any value is read. Called once, on the calling thread.
    std::function<void(const CheckResult&)> onHeaders;
};

/// Runs every rule. Open the checkpoint with Checkpoint::salvage(), so that damage is among the findings.
CheckResult check(const Checkpoint& checkpoint, const CheckRequest& request, const Execution& execution);

/// What the config implies and the files lack: layers, experts, a head, and tensors that are absent, empty or
/// of another shape. Reads no values.
std::vector<Finding> findAbsentModules(const Checkpoint& checkpoint);

} // namespace quantloupe
