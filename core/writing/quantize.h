#pragma once

#include "core/compute/estimate.h"
#include "core/importance/importance.h"
#include "core/results/result.h"
#include "core/writing/assignment.h"
#include "core/writing/checkpoint_writer.h"

namespace quantloupe {

struct QuantizeResult {
    WriteResult written; ///< Its findings are among those of `analysis`.
    /// The error of what is in the files, as a comparison with the input. Kept tensors are skipped, and a
    /// tensor's scheme is its Counterpart::layout. A dry run has the sizes, and no errors.
    Analysis analysis;
    std::vector<LoaderVerdict> loaders;
};

/// `importance` may be null. Throws Error, also if a weight to quantize holds NaN or would become zero.
QuantizeResult quantize(const Checkpoint& checkpoint, const Assignments& assignments,
                        const Importance* importance, const WriteOptions& options,
                        const Execution& execution);

/// The bytes of all the files that quantize() would write.
std::uint64_t quantizedBytes(const Checkpoint& checkpoint, const Assignments& assignments);

Workload workloadOf(const Assignments& assignments, const WriteOptions& options);

} // namespace quantloupe
