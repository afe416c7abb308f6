#include "core/layouts/rotated.h"

#include <bit>

namespace quantloupe {
namespace {

/// The matrix is a Kronecker power of one of 4x4, which has -1/2 on its antidiagonal and 1/2 elsewhere. So
/// each pass applies the small one, to values that lie four times further apart than in the pass before. The
/// matrix is its own inverse.
void rotateGroups(std::span<float> values, std::size_t group)
{
    for (std::size_t stride = 1; stride < group; stride *= 4) {
        for (std::size_t start = 0; start < values.size(); start += 4 * stride) {
            for (std::size_t i = start; i < start + stride; ++i) {
                const std::array four{values[i], values[i + stride], values[i + (2 * stride)],
                                      values[i + (3 * stride)]};
                const float halfSum = ((four[0] + four[1]) + (four[2] + four[3])) / 2;
                for (std::size_t k = 0; k < four.size(); ++k)
                    values[i + (k * stride)] = halfSum - four[3 - k];
            }
        }
    }
}

} // namespace

bool isHadamardGroup(std::int64_t size)
{
    const auto bits = static_cast<std::uint64_t>(size);
    return size >= 4 && size <= 65'536 && std::has_single_bit(bits) && std::countr_zero(bits) % 2 == 0;
}

RotatedTensor::RotatedTensor(const TensorInfo& info, Packing packing, std::int64_t group)
    : Tensor(info), m_stored(info, std::move(packing)), m_group(group)
{
}

void RotatedTensor::decode(const Rect& rect, float* out, DecodeContext& context) const
{
    const Rect groups = rect.inTiles({1, m_group}).inElements({1, m_group});
    std::vector<float> values(groups.area());
    m_stored.decode(groups, values.data(), context);
    rotateGroups(values, m_group);
    for (std::int64_t row = 0; row < rect.rows; ++row)
        std::copy_n(&values[(row * groups.cols) + rect.col - groups.col], rect.cols, out + (row * rect.cols));
}

} // namespace quantloupe
