#pragma once

// Histograms of one matrix's values and codes.

#include "core/maps/elements.h"

#include <cmath>

namespace quantloupe {

/// The finite codes of a source from least value to greatest, or by number where their values are unknown.
struct CodeOrder {
    explicit CodeOrder(const ElementSource& source);

    std::vector<std::uint8_t> codes;
    std::vector<float> values;     ///< Of `codes`, before zero point and scale. Empty if unknown.
    std::array<int, 256> places{}; ///< Each code's index in `codes`, or -1.
};

/// A range [low, high) of a histogram's axis.
struct Brush {
    enum class Axis : std::uint8_t { AbsError, Value, CodePlace };

    Axis axis = Axis::Value;
    double low = 0;
    double high = 0;

    bool holds(const Element& element, const CodeOrder& order) const
    {
        double value = element.original;
        if (axis == Axis::AbsError)
            value = std::abs(element.decoded - value);
        else if (axis == Axis::CodePlace)
            value = order.places.at(element.code);
        return value >= low && value < high;
    }
};

struct Distributions {
    CodeOrder order;
    Histogram values; ///< Of the finite ones, in even bins with an edge at 0.
    Histogram codes;  ///< Bin i is [i, i + 1), and counts order.codes[i].
    std::uint64_t elements = 0;
    std::uint64_t zeroValues = 0;
    std::uint64_t decodedToZero = 0;
    /// The place of the code that most often decodes to 0, if any does.
    std::optional<int> zeroPlace;
    /// The elements that have the least or the greatest code, where those are known.
    std::optional<std::uint64_t> saturated;
};

/// `range` holds the window's finite values.
Distributions measureDistributions(const ElementSource& source, const Rect& window, Range range,
                                   const Execution& execution);

} // namespace quantloupe
