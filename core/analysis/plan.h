#pragma once

#include "core/analysis/finding.h"

#include <vector>

namespace quantloupe {

/// In place of a scheme: the tensor stays as it is.
inline constexpr std::string_view keepScheme = "keep";

struct PlannedTensor {
    std::string name;
    std::string scheme;
    std::uint64_t elements = 0;
    std::uint64_t bytes = 0;
    double error = 0; ///< In Plan::measure.
};

/// Which scheme for which tensor. `quantize` needs only the names, the schemes and the layout.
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
};

} // namespace quantloupe
