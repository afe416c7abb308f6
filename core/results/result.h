#pragma once

// What an analysis found. The terminal, the window and every report read this and nothing else.

#include "core/base/shape.h"
#include "core/results/finding.h"
#include "core/results/statistics.h"

#include <string>
#include <vector>

namespace quantloupe {

/// One scheme, on a tensor or on all of them.
struct SchemeResult {
    ErrorStats errors;
    std::uint64_t elements = 0;
    std::uint64_t storedBits = 0;
    /// Why `quantize` would leave the tensor as it is under this scheme: "an embedding". Else empty.
    std::string whyKept;

    std::optional<double> bitsPerWeight() const;
    std::uint64_t bytes() const { return (storedBits + 7) / 8; }
    void merge(const SchemeResult& other);
};

/// What a comparison knows of a tensor's counterpart in the other checkpoint.
struct Counterpart {
    std::vector<std::string> names; ///< Several where the other keeps apart what the original fuses.
    std::string layout;
    FindingCode cause = FindingCode::None; ///< What explains the error.
    std::optional<double> expectedSqnrDb;  ///< Of the same kind of scheme, simulated on the original.
};

struct TensorAnalysis {
    std::string name;
    Shape shape;
    std::string dtype;
    std::string layout;
    std::uint64_t storedBytes = 0;
    ValueStats values;
    std::vector<SchemeResult> results; ///< In the order of Analysis::schemes.
    std::optional<Counterpart> counterpart;
    bool isQuantized = false; ///< As the checkpoint stores it, so the results are those of rounding it again.
    bool weighsOutputs = false; ///< Importance::weighsOutputs(), so half its weighted error estimates a KL.
};

struct SkippedTensor {
    std::string name;
    std::string reason;
};

/// The size of all that `quantize` would write under one scheme.
struct WrittenSize {
    std::uint64_t bytes = 0;
    bool isEstimate = false; ///< `quantize` would refuse, so this is about what another tool would write.
};

/// What `quantize` would do under one scheme, as the headers tell.
struct WritePreview {
    WrittenSize size;
    std::uint64_t checkpointBytes = 0; ///< With its tokenizer and other files, as `size` is.
    std::vector<std::string> whyKept;  ///< For each tensor of the checkpoint; empty if it would be quantized.
};

struct Analysis {
    std::string checkpoint; ///< Checkpoint::title
    std::string other;      ///< In a comparison, the title of the copy; its one scheme is "all".
    std::string backend;
    std::vector<std::string> schemes; ///< As the user typed them.
    std::vector<TensorAnalysis> tensors;
    std::vector<SkippedTensor> skipped;
    std::vector<Finding> findings;
    /// For each scheme. Empty in a comparison, and in an analysis that an earlier release saved.
    std::vector<WrittenSize> written;
    std::uint64_t checkpointBytes = 0; ///< The size to hold `written` against.

    /// The pooled sums of each scheme.
    std::vector<SchemeResult> totals() const;
};

} // namespace quantloupe
