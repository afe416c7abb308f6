#include "ui/session/tensor_detail.h"

#include "core/engine/analyze.h"

namespace quantloupe {

TensorDetail computeDetail(const DetailRequest& request, const Execution& execution)
{
    const Tensor& tensor = *request.tensor;
    TensorDetail detail;
    detail.analysis = request.known ? *request.known : analyzeTensor(tensor, request.schemes, execution);
    detail.storedScales = tensor.planes() != nullptr;

    MapRequest map{.window = Rect::whole(tensor.info().viewExtent(), request.matrix),
                   .flagNonfiniteValues = detail.analysis.values.nonfinite > 0};
    if (tensor.info().matrices() == 1)
        map.matrixRange = detail.analysis.values.range();
    detail.scales = std::make_shared<TileMap>(
        detail.storedScales ? storedScaleMap(tensor, map, execution)
                            : schemeScaleMap(tensor, request.schemes[request.mappedScheme], map, execution));
    return detail;
}

} // namespace quantloupe
