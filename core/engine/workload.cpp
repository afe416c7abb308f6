#include "core/engine/workload.h"

#include "core/formats/dtype_traits.h"

namespace quantloupe {

Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request)
{
    Workload workload{.kind = Workload::Kind::Analysis, .schemes = request.schemes.size()};
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (!request.filter.accepts(info.name) || skipReason(info))
            continue;
        // Backends take the other types as F32.
        const StoredTensor* stored = tensor->plain();
        const DType staged = stored != nullptr && isComputeType(stored->dtype) ? stored->dtype : DType::F32;
        workload.elements += info.elements();
        workload.linkBytes += byteCount(staged, info.elements());
    }
    return workload;
}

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
    return workload;
}

} // namespace quantloupe
