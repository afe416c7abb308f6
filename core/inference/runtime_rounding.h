#pragma once

// What a runtime does to the activations and the KV cache of one candidate.

#include "core/base/matrix_view.h"
#include "core/results/evaluation.h"
#include "core/scheduling/execution.h"
#include "core/writing/assignment.h"

namespace quantloupe {

/// `--activations` and `--kv-cache`. Each is a scheme, "none", or empty for what the candidate declares.
struct RoundingOptions {
    std::string activations;
    std::string kvCache;

    /// Throws a usage Error if either is wrong.
    void validate() const;
};

/// Its functions round in place. The rows of `values` are tokens, `context` to a window. An expert gets only
/// some tokens, and has a `context` of all its rows. For one thread at a time.
class RuntimeRounding {
public:
    static std::unique_ptr<RuntimeRounding> ofCopy(const Checkpoint& copy, const RoundingOptions& options);
    /// For the copy that `quantize` would write. Where it would refuse, `assignments.layout` is null.
    static std::unique_ptr<RuntimeRounding>
    ofAssignments(const Checkpoint& original, const Assignments& assignments, const RoundingOptions& options);

    virtual ~RuntimeRounding() = default;

    /// `weight` is a tensor of the copy, or of the original where there are assignments.
    virtual bool roundsInputOf(const Tensor& weight) const = 0;
    /// `matrix` is the expert's number in a stack, and else 0.
    virtual void roundInput(const Tensor& weight, std::int64_t matrix, MatrixView values,
                            std::int64_t context, const Execution& execution) = 0;

    enum class Cached : std::uint8_t { Keys, Values };
    virtual bool roundsCache() const = 0;
    /// A row has all heads of a token. Keys come after their rotary embedding.
    virtual void roundCache(std::int64_t layer, Cached cached, MatrixView values, std::int64_t context,
                            const Execution& execution) = 0;

    /// After the pass: sets `activations`, `kvCache` and `clippings`, and returns the findings.
    virtual std::vector<Finding> describe(CandidateResult& result) const = 0;
};

} // namespace quantloupe
