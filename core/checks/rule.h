#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

struct ComponentView;
struct TensorScan;

/// Called for each component. Reads no more than headers, configs and arrays of a few elements.
using HeaderRule = void(const ComponentView& view, std::vector<Finding>& findings);
/// Judges what the one reading of all values has gathered.
using ValueRule = void(const Checkpoint& checkpoint, std::span<const TensorScan> scans,
                       std::vector<Finding>& findings);

/// A code of findings. A function that reports several stands in the row of the first, and the codes that
/// other jobs report have none.
struct Rule {
    std::string_view code;
    std::string_view title;  ///< "NaN codes"
    std::string_view remedy; ///< A sentence or two.
    HeaderRule* fromHeaders = nullptr;
    ValueRule* fromValues = nullptr;
};

std::span<const Rule> rules();
/// Null for a code that this version does not know.
const Rule* findRule(std::string_view code);

} // namespace quantloupe
