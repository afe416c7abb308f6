#include "core/writing/write_preview.h"

#include "core/analysis/analyze.h"
#include "core/scheduling/parallel.h"
#include "core/writing/quantizable.h"
#include "core/writing/quantize.h"

namespace quantloupe {
namespace {

/// For a scheme or a model that `quantize` refuses, and that another tool may write. Such a tool takes linear
/// layers in any form. If there is none, the user means the tensors that there are.
WritePreview estimatePreview(const Checkpoint& checkpoint, const Scheme& scheme, const TensorFilter& filter)
{
    WritePreview preview{.size = {.isEstimate = true}};
    bool hasLinearLayer = false;
    for (Assignment& tensor : classifyTensors(checkpoint, nullptr, std::nullopt)) {
        const bool isLinear =
            tensor.whyKept.empty() || tensor.whyKept == keptAsStack || tensor.whyKept == keptAsInputsFirst;
        hasLinearLayer = hasLinearLayer || (isLinear && filter.accepts(tensor.tensor->info().name));
        preview.whyKept.push_back(isLinear ? "" : std::move(tensor.whyKept));
    }
    if (!hasLinearLayer)
        std::ranges::fill(preview.whyKept, "");
    for (std::size_t index = 0; index < checkpoint.tensors.size(); ++index) {
        const TensorInfo& info = checkpoint.tensors[index]->info();
        const bool isRounded =
            preview.whyKept[index].empty() && !skipReason(info) && filter.accepts(info.name);
        preview.size.bytes +=
            isRounded ? scheme.storedBits(info.viewExtent()) * info.matrices() / 8 : info.storedBytes;
    }
    return preview;
}

WritePreview previewWrite(const Checkpoint& checkpoint, const Scheme& scheme, const TensorFilter& filter)
{
    try {
        Assignments assignments = assignSchemes(checkpoint, {.scheme = scheme, .filter = filter});
        WritePreview preview{.size = {quantizedBytes(checkpoint, assignments)}};
        for (Assignment& tensor : assignments.tensors)
            preview.whyKept.push_back(tensor.scheme ? "" : std::move(tensor.whyKept));
        return preview;
    } catch (const Error&) {
        return estimatePreview(checkpoint, scheme, filter);
    }
}

} // namespace

std::vector<WritePreview> previewWrites(const Checkpoint& checkpoint, std::span<const Scheme> schemes,
                                        const TensorFilter& filter, int threads)
{
    std::vector<WritePreview> previews(schemes.size());
    inParallel(schemes.size(), threads, [&](std::size_t scheme, int) {
        previews[scheme] = previewWrite(checkpoint, schemes[scheme], filter);
    });
    const std::uint64_t checkpointBytes = bytesWithSideFiles(checkpoint);
    for (WritePreview& preview : previews) {
        preview.checkpointBytes = checkpointBytes;
        if (preview.size.isEstimate)
            preview.size.bytes += checkpointBytes - checkpoint.fileBytes;
    }
    return previews;
}

} // namespace quantloupe
