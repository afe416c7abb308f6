#include "core/layouts/tensor.h"

#include "core/base/text.h"
#include "core/base/transpose.h"
#include "core/formats/dtype_traits.h"

#include <array>

namespace quantloupe {
namespace {

bool isStack(const TensorInfo& tensor)
{
    return tensor.shape.size() == 3 &&
           (contains(tensor.name, "experts") || contains(tensor.name, "_exps") ||
            tensor.name.ends_with("mlp1_weight") || tensor.name.ends_with("mlp2_weight"));
}

/// How many of an inputs-first tensor's last dimensions count its outputs. In Keras, depthwise kernels
/// end in [channels, multiplier], and those of queries, keys and values in [heads, size].
std::size_t outputDimensions(const TensorInfo& tensor)
{
    const auto named = [&](const char* part) { return contains(tensor.name, part); };
    constexpr std::array projections{"query_dense/", "key_dense/", "value_dense/",
                                     "/query/",      "/key/",      "/value/"};
    const bool isDepthwise = named("depthwise") || (named("separable_conv") && tensor.name.ends_with("/0"));
    const bool hasHeads = tensor.shape.size() == 3 && std::ranges::any_of(projections, named);
    return hasHeads || (isDepthwise && !named("pointwise") && tensor.shape.size() > 2) ? 2 : 1;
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
    const auto split = inputsFirst ? shape.end() - outputDimensions(*this) : shape.begin() + 1;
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
