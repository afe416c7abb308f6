#include "core/compute/error_feedback.h"

#include "core/compute/layer_kernels.h"

#include <algorithm>

namespace quantloupe {

void factorForFeedback(float* products, std::int64_t count, std::int64_t width)
{
    // A short text shows correlations that are not there. So each input counts as partly independent of the
    // others, and a rare input as somewhat more common than it was.
    constexpr double independentShare = 0.05;
    constexpr double floorShare = 0.01;
    std::vector<float> squares(count);
    for (std::int64_t col = 0; col < count; ++col)
        squares[col] = products[(col * width) + col];
    std::ranges::nth_element(squares, squares.begin() + (count / 2));

    std::vector<double> lower(count * count);
    for (std::int64_t row = 0; row < count; ++row) {
        for (std::int64_t col = 0; col < row; ++col)
            lower[(row * count) + col] = (1 - independentShare) * products[(row * width) + col];
        lower[(row * count) + row] = products[(row * width) + row] + (floorShare * squares[count / 2]);
    }
    std::fill_n(products, count * width, 0.0F);

    // Cholesky's method from the last column to the first. A step takes out of the earlier inputs what this
    // one can stand in for.
    for (std::int64_t last = count - 1; last >= 0; --last) {
        const double* withLast = &lower[last * count];
        if (!(withLast[last] > 0))
            continue;
        products[(last * width) + last] = static_cast<float>(withLast[last]);
        for (std::int64_t row = 0; row < last; ++row) {
            const double share = withLast[row] / withLast[last];
            products[(row * width) + last] = static_cast<float>(share);
            double* const rest = &lower[row * count];
            for (std::int64_t col = 0; col <= row; ++col)
                rest[col] -= share * withLast[col];
        }
    }
}

FeedbackRow::FeedbackRow(const FeedbackTable& table, std::span<const float> weights)
    : m_table(table), m_weights(weights), m_targets(weights.begin(), weights.end())
{
}

void FeedbackRow::settle(std::int64_t col, float decoded)
{
    const std::int64_t place = (m_table.firstCol + col) % m_table.width;
    const float* own = m_table.values + ((m_table.firstCol + col) * m_table.width) + place;
    const double miss = static_cast<double>(m_targets[col]) - decoded;
    m_cost += miss * miss * *own;
    const std::int64_t later = std::min(m_table.width - place, std::ssize(m_targets) - col) - 1;
    layerKernels().blend(m_targets.data() + col + 1, 1, own + 1, m_weights[col] - decoded, later);
}

} // namespace quantloupe
