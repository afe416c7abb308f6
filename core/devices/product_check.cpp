#include "core/devices/product_check.h"

#include "core/compute/matrix_product.h"

#include <fmt/core.h>

#include <random>

namespace quantloupe {
namespace {

/// Small whole numbers, so that every sum is exact in any order. Its rows have a gap between them.
class WholeNumbers {
public:
    WholeNumbers(Extent extent, bool isTransposed, std::minstd_rand& random)
        : m_stored(isTransposed ? extent.transposed() : extent), m_isTransposed(isTransposed),
          m_values(m_stored.rows * (m_stored.cols + 1))
    {
        for (float& value : m_values)
            value = static_cast<float>(random() % 15) - 7;
    }

    Operand operand()
    {
        return {{m_values.data(), m_stored.rows, m_stored.cols, m_stored.cols + 1}, m_isTransposed};
    }
    float at(std::int64_t row, std::int64_t col) const
    {
        return m_isTransposed ? m_values[(col * (m_stored.cols + 1)) + row]
                              : m_values[(row * (m_stored.cols + 1)) + col];
    }

private:
    Extent m_stored;
    bool m_isTransposed;
    std::vector<float> m_values;
};

std::string checkOneProduct(Extent extent, std::int64_t depth, bool transposesLeft, bool transposesRight)
{
    std::minstd_rand random(depth);
    WholeNumbers left({extent.rows, depth}, transposesLeft, random);
    WholeNumbers right({depth, extent.cols}, transposesRight, random);
    WholeNumbers out(extent, false, random);
    const WholeNumbers before = out;
    multiplyMatrices(left.operand(), right.operand(), out.operand().view, ProductMode::Add, 2);
    for (std::int64_t row = 0; row < extent.rows; ++row) {
        for (std::int64_t col = 0; col < extent.cols; ++col) {
            float expected = before.at(row, col);
            for (std::int64_t term = 0; term < depth; ++term)
                expected += 2 * left.at(row, term) * right.at(term, col);
            if (out.at(row, col) != expected) {
                return fmt::format("element [{}, {}] of a product of {}x{} and {}x{} is {}, and not {}", row,
                                   col, extent.rows, depth, depth, extent.cols, out.at(row, col), expected);
            }
        }
    }
    return {};
}

} // namespace

std::string checkMatrixProduct()
{
    // From less than one strip of the kernel to several of its blocks.
    for (const auto& [extent, depth] :
         {std::pair<Extent, std::int64_t>{{1, 70}, 33}, {{9, 1}, 5}, {{7, 19}, 64}, {{13, 401}, 400}}) {
        for (const auto& [transposesLeft, transposesRight] :
             {std::pair{false, true}, {false, false}, {true, false}}) {
            if (std::string fault = checkOneProduct(extent, depth, transposesLeft, transposesRight);
                !fault.empty())
                return fault;
        }
    }
    return {};
}

} // namespace quantloupe
