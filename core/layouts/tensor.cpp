#include "core/layouts/tensor.h"

#include "core/base/transpose.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {

void TensorInfo::setEncoding(Encoding stored)
{
    encoding = stored;
    layout = layoutName(encoding, dtype);
}

std::optional<double> TensorInfo::bitsPerWeight() const
{
    if (elements() == 0)
        return std::nullopt;
    return 8 * static_cast<double>(storedBytes) / static_cast<double>(elements());
}

std::int64_t TensorInfo::matrices() const
{
    return role.isStack ? shape[0] : 1;
}

Extent TensorInfo::storedExtent() const
{
    if (shape.size() < 2)
        return {1, elements()};
    if (role.isStack)
        return {shape[1], shape[2]};
    const auto split = inputsFirst ? shape.end() - role.outputDimensions : shape.begin() + 1;
    return {elementCount({shape.begin(), split}), elementCount({split, shape.end()})};
}

std::optional<std::string> skipReason(const TensorInfo& tensor)
{
    if (!tensor.unreadable.empty())
        return tensor.unreadable;
    if (tensor.elements() == 0)
        return "empty";
    if (tensor.shape.size() < 2)
        return tensor.shape.empty() ? "a scalar" : "a vector";
    const std::optional<DType> dtype = dtypeFromName(tensor.dtype);
    if (!tensor.quantized && dtype && !isFloat(*dtype))
        return "integers";
    return std::nullopt;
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
