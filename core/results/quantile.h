#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace quantloupe {

/// Interpolates between neighbours. Reorders `values`, which is not empty.
inline double interpolatedQuantile(std::vector<double>& values, double share)
{
    const double rank = share * static_cast<double>(values.size() - 1);
    const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::ranges::nth_element(values, below);
    const double beyond = rank - std::floor(rank);
    return beyond == 0 ? *below : std::lerp(*below, *std::min_element(below + 1, values.end()), beyond);
}

} // namespace quantloupe
