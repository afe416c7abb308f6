#pragma once

// The axes of charts, worked out once so that the web page and the PDF show the same.

#include <string>
#include <vector>

namespace quantloupe::document {

struct Axis {
    struct Tick {
        double value = 0;
        std::string text;
    };

    std::string title;
    double low = 0;
    double high = 1;
    bool logarithmic = false;
    std::vector<Tick> ticks;

    /// From 0 at `low` to 1 at `high`. A value outside them goes to the nearer end, and NaN to the low one.
    double shareOf(double value) const;
};

/// Each covers the finite ones of `values`, with a margin.
Axis linearAxis(std::string title, const std::vector<double>& values);
/// For counts, such as layers: its ticks are whole numbers.
Axis countingAxis(std::string title, const std::vector<double>& values);
/// Leaves out what is not above 0, or is more than six decades below the largest value.
Axis logarithmicAxis(std::string title, const std::vector<double>& values);

} // namespace quantloupe::document
