#pragma once

// When two backends agree: scales, codes, counts and dequantized values are equal, and sums are within 1e-5.
// Each function returns the first thing that differs, after `place`, or an empty string.

#include "core/compute/backend.h"

namespace quantloupe {

std::string disagreementOf(const std::string& place, const ValueStats& found, const ValueStats& expected);
std::string disagreementOf(const std::string& place, const ErrorStats& found, const ErrorStats& expected);

/// `done` holds another backend's results. `reference` repeats the task, into memory of its own.
std::string disagreementOf(const std::string& place, const MeasureTask& done, Worker& reference);
std::string disagreementOf(const std::string& place, const QuantizeTask& done, Worker& reference);
std::string disagreementOf(const std::string& place, const DequantizeTask& done, Worker& reference);

} // namespace quantloupe
