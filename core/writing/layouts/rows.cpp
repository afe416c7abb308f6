#include "core/writing/layouts/rows.h"

#include "core/formats/number_format.h"

namespace quantloupe {

std::optional<DType> scaledFp8TypeOf(const Scheme& scheme)
{
    const Recipe& recipe = scheme.recipe;
    if (recipe.coding != Coding::Float || recipe.rule != ScaleRule::Symmetric)
        return std::nullopt;
    for (const DType dtype : {DType::F8E4M3, DType::F8E5M2}) {
        const FloatSpec spec = fp8Spec(dtype).value_or(FloatSpec{});
        if (spec.max == recipe.spec.max && spec.minNormal() == recipe.spec.minNormal())
            return dtype;
    }
    return std::nullopt;
}

DType scaleTypeOf(const Scheme& scheme)
{
    if (scheme.recipe.scaleType == ScaleType::F32)
        return DType::F32;
    return scheme.recipe.scaleType == ScaleType::F16 ? DType::F16 : DType::BF16;
}

bool isByTensor(const Scheme& scheme)
{
    return scheme.tile.rows == Scheme::whole;
}

bool isByChannel(const Scheme& scheme)
{
    return scheme.tile == Extent{1, Scheme::whole};
}

bool isByGroup(const Scheme& scheme)
{
    return scheme.tile.rows == 1 && !isByChannel(scheme);
}

bool isByBlock(const Scheme& scheme)
{
    return scheme.tile.rows > 1 && !isByTensor(scheme);
}

OutputArray arrayBeside(const TensorInfo& weight, std::string_view suffix, DType dtype, Shape shape,
                        OutputArray::Content content)
{
    return {{std::string(weight.name).append(suffix), dtype, std::move(shape)}, content};
}

Shape scaleGridOf(const TensorInfo& weight, const Scheme& scheme)
{
    const Extent grid = weight.viewExtent().inTiles(scheme.tile);
    return weight.shape.size() == 3 ? Shape{weight.matrices(), grid.rows, grid.cols}
                                    : Shape{grid.rows, grid.cols};
}

} // namespace quantloupe
