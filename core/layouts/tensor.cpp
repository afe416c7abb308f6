#include "core/layouts/tensor.h"

#include "core/base/text.h"

namespace quantloupe {
namespace {

bool isStack(const TensorInfo& tensor)
{
    return tensor.shape.size() == 3 && (contains(tensor.name, "experts") || contains(tensor.name, "_exps"));
}

void transposeInto(const float* in, Extent extent, float* out)
{
    // In squares, so that both sides use whole cache lines.
    constexpr std::int64_t side = 16;
    for (std::int64_t top = 0; top < extent.rows; top += side) {
        const std::int64_t bottom = std::min(top + side, extent.rows);
        for (std::int64_t col = 0; col < extent.cols; ++col) {
            for (std::int64_t row = top; row < bottom; ++row)
                out[(col * extent.rows) + row] = in[(row * extent.cols) + col];
        }
    }
}

} // namespace

std::optional<double> TensorInfo::bitsPerWeight() const
{
    if (elements() == 0)
        return std::nullopt;
    return 8 * static_cast<double>(storedBytes) / static_cast<double>(elements());
}

std::int64_t TensorInfo::matrices() const
{
    return isStack(*this) ? shape[0] : 1;
}

Extent TensorInfo::storedExtent() const
{
    if (shape.size() < 2)
        return {1, elements()};
    if (isStack(*this))
        return {shape[1], shape[2]};
    return {shape[0], elementCount({shape.begin() + 1, shape.end()})};
}

void readView(const Tensor& tensor, const Rect& rect, float* out, DecodeContext& context)
{
    if (!tensor.info().inputsFirst) {
        tensor.decode(rect, out, context);
        return;
    }
    context.untransposed.resize(rect.area());
    tensor.decode(rect.transposed(), context.untransposed.data(), context);
    transposeInto(context.untransposed.data(), rect.extent().transposed(), out);
}

} // namespace quantloupe
