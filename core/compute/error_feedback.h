#pragma once

// Error feedback, as in GPTQ: a row is rounded from left to right, and each weight makes up for the errors of
// those before it, as far as their inputs are correlated with its own.

#include <cstdint>
#include <span>
#include <vector>

namespace quantloupe {

/// Errors are passed on only within spans of this many columns, which bounds the table and the work.
inline constexpr std::int64_t feedbackSpan = 512;

/// A table with a row for each column of a matrix, and a place in that row for each column of the same span.
/// A column's own place holds what its squared error costs. Each later place holds the share of its error
/// that is added to that later column.
struct FeedbackTable {
    const float* values = nullptr; ///< Null where there is no feedback.
    std::int64_t width = 0;        ///< Of a span.
    std::int64_t firstCol = 0;     ///< Of the panel, in its matrix.
};

/// Turns one span's mean products of inputs into its rows of the table, in place. `width` is the distance
/// between rows, and `count` the number of the span's columns.
void factorForFeedback(float* products, std::int64_t count, std::int64_t width);

/// One row of a panel while it is rounded.
class FeedbackRow {
public:
    /// The weights must be finite.
    FeedbackRow(const FeedbackTable& table, std::span<const float> weights);

    /// What each column should now be rounded to.
    const float* targets() const { return m_targets.data(); }
    /// Call it for each column in turn, with the value that it got.
    void settle(std::int64_t col, float decoded);
    /// The mean square of the error that the settled columns cause in the row's output.
    double cost() const { return m_cost; }

private:
    FeedbackTable m_table;
    std::span<const float> m_weights;
    std::vector<float> m_targets;
    double m_cost = 0;
};

} // namespace quantloupe
