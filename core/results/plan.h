#pragma once

#include "core/results/finding.h"

#include <vector>

namespace quantloupe {

/// In place of a scheme: the tensor stays as it is.
inline constexpr std::string_view keepScheme = "keep";

/// Plan::measure, where the importance file weighs inputs and outputs.
inline constexpr std::string_view weightedMeasure = "weighted_error";

struct PlannedTensor {
    std::string name;
    std::string scheme;
    std::uint64_t elements = 0;
    std::uint64_t bytes = 0;
    double error = 0; ///< In Plan::measure.
};

/// Which scheme for which tensor. `quantize` needs only the names, the schemes, the layout and the
/// importance.
struct Plan {
    std::string checkpoint; ///< Checkpoint::title
    std::string backend;
    std::string layout;
    std::string target;       ///< The runtime that it keeps to, or "".
    std::string measure;      ///< What was minimised.
    std::uint64_t bytes = 0;  ///< Of the whole output.
    double bitsPerWeight = 0; ///< Over the planned tensors.
    double error = 0;
    std::vector<PlannedTensor> tensors;
    std::vector<Finding> findings;
    /// The importance file's name, or the way to it from the plan's folder. Older plans record no file.
    std::string importanceFile;
    std::string importanceSha256;

    bool usedImportance() const { return measure == weightedMeasure || !importanceSha256.empty(); }
};

/// What a plan knew of the model besides its weights, as a sentence for its reader.
inline std::string_view planBasisText(const Plan& plan)
{
    if (plan.measure == weightedMeasure)
        return "Errors are weighted by an importance file.";
    if (plan.usedImportance()) {
        return "The importance file weighs inputs only, which does not show which layers matter most. It "
               "steers the search of scales, and the bits go by each layer's relative error.";
    }
    return "No importance file was used, and the weights alone do not show which layers matter most.";
}

} // namespace quantloupe
