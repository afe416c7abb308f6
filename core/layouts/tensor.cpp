#include "core/layouts/tensor.h"

#include "core/base/text.h"
#include "core/base/transpose.h"

namespace quantloupe {
namespace {

bool isStack(const TensorInfo& tensor)
{
    return tensor.shape.size() == 3 && (contains(tensor.name, "experts") || contains(tensor.name, "_exps"));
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
