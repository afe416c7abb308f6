#include "core/engine/workload.h"

#include "core/formats/dtype_traits.h"

namespace quantloupe {

std::uint64_t bytesToDevice(const Tensor& tensor)
{
    const StoredTensor* stored = tensor.plain();
    const DType staged = stored != nullptr && isComputeType(stored->dtype) ? stored->dtype : DType::F32;
    return byteCount(staged, tensor.info().elements());
}

<<<<<<< HEAD
=======
/// The same for every part, so that like machines choose the same device.
Workload workloadOfPart(Workload workload, Part part)
{
    workload.elements /= part.count;
    workload.linkBytes /= part.count;
    return workload;
}

} // namespace

>>>>>>> 19f48cb (wip)
Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request)
{
    Workload workload{.kind = Workload::Kind::Analysis, .schemes = request.schemes.size()};
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (!request.filter.accepts(info.name) || skipReason(info))
            continue;
        workload.elements += info.elements();
        workload.linkBytes += bytesToDevice(*tensor);
    }
    return workloadOfPart(workload, request.part);
}

<<<<<<< HEAD
=======
Workload workloadOf(const Checkpoint& checkpoint, const DequantizeRequest& request)
{
    Workload workload{.kind = Workload::Kind::Dequantization};
    if (request.writing.dryRun)
        return workload;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        const Planes* planes = tensor->planes();
        if (planes == nullptr || !planes->scaledFp8Type() || !request.filter.accepts(info.name))
            continue;
        workload.elements += info.elements();
        workload.linkBytes +=
            info.elements() + byteCount(request.dtype.value_or(DType::BF16), info.elements());
    }
    return workloadOfPart(workload, request.writing.part);
}

Workload workloadOf(const Assignments& assignments, const WriteOptions& options)
{
    // Choosing codes with their errors is the arithmetic of analysing one scheme.
    Workload workload{.kind = Workload::Kind::Analysis, .schemes = 1};
    for (const Assignment& assignment : assignments.tensors) {
        if (!assignment.scheme || options.dryRun)
            continue;
        const TensorInfo& info = assignment.tensor->info();
        const std::int64_t tiles =
            info.viewExtent().inTiles(assignment.scheme->tile).area() * info.matrices();
        workload.elements += info.elements();
        workload.linkBytes +=
            bytesToDevice(*assignment.tensor) + info.elements() + (tiles * sizeof(TileScale));
    }
    return workloadOfPart(workload, options.part);
}

>>>>>>> 19f48cb (wip)
} // namespace quantloupe
