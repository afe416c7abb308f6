#include "core/analysis/workload.h"

#include "core/formats/dtype_traits.h"

namespace quantloupe {

std::uint64_t bytesToDevice(const Tensor& tensor)
{
    const StoredTensor* stored = tensor.plain();
    const DType staged = stored != nullptr && isComputeType(stored->dtype) ? stored->dtype : DType::F32;
    return byteCount(staged, tensor.info().elements());
}

Workload workloadOfPart(Workload workload, Part part)
{
    workload.elements /= part.count;
    workload.linkBytes /= part.count;
    return workload;
}

Workload workloadOf(const Checkpoint& checkpoint, const AnalysisRequest& request)
{
    // Block codecs take nearly all the time, and run on the CPU. So a GPU would gain nothing.
    if (std::ranges::any_of(request.schemes, [](const Scheme& scheme) { return scheme.blocks != nullptr; }))
        return {};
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

} // namespace quantloupe
