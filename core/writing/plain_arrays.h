#pragma once

// Writes tensors as plain elements, and watches what is written for NaN, overflow and underflow.

#include "core/base/output.h"
#include "core/results/finding.h"
#include "core/scheduling/conversion.h"

namespace quantloupe {

/// Writes each conversion at its offset. Throws an input Error if the new type would ruin a tensor, by
/// turning finite values into infinities or a whole matrix or norm into zeros. Returns a record for
/// findNonfiniteCopies().
std::string writePlainArrays(std::span<const Conversion> conversions, std::span<const std::uint64_t> offsets,
                             const OutputFile& file, Scheduler& scheduler);

/// An error for each tensor that was written with the input's own NaN or infinite values. `conversions` start
/// with those that the record is about.
std::vector<Finding> findNonfiniteCopies(std::span<const Conversion> conversions, std::string_view record);

} // namespace quantloupe
