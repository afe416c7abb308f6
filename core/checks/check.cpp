#include "core/checks/check.h"

#include "core/base/error.h"
#include "core/checks/blind_spots.h"
#include "core/checks/files/blob_hashes.h"
#include "core/checks/files/twins.h"
#include "core/checks/rule.h"
#include "core/checks/scan.h"
#include "core/checks/structure/part_view.h"
#include "core/checks/tensor_parallel.h"

namespace quantloupe {
namespace {

std::vector<Finding> judgeHeaders(const Checkpoint& checkpoint, const std::stop_token& stop)
{
    std::vector<Finding> findings = checkpoint.findings;
    compareTwinHeaders(checkpoint, findings);
    const std::vector<PartView> views = viewParts(checkpoint);
    for (const Rule& rule : rules()) {
        if (rule.fromHeaders == nullptr)
            continue;
        if (stop.stop_requested())
            throw Cancelled();
        try {
            for (const PartView& view : views)
                rule.fromHeaders(view, findings);
        } catch (const Error& error) {
            findings.push_back({"damaged-file", Severity::Error, std::nullopt, error.what()});
        }
    }
    return findings;
}

} // namespace

CheckResult check(const Checkpoint& checkpoint, const CheckRequest& request, const Execution& execution)
{
    const std::vector<const Tensor*> tensors = request.filter.select(checkpoint);
    CheckResult result{.checkpoint = checkpoint.title,
                       .headersOnly = true,
                       .tensors = tensors.size(),
                       .findings = request.filter.select(judgeHeaders(checkpoint, execution.stop)),
                       .notChecked = blindSpots(checkpoint, tensors, request),
                       .tensorParallelSizes = tensorParallelSizes(checkpoint)};
    if (request.onHeaders)
        request.onHeaders(result);

    result.headersOnly = request.headersOnly;
    if (!request.headersOnly) {
        compareTwinBytes(checkpoint, request.filter, execution, result.findings);
        result.bytesScanned = checkValues(checkpoint, tensors, execution, result.findings);
    }
    if (request.verifyHashes)
        verifyBlobHashes(checkpoint, execution, result.findings);
    result.findings = request.filter.select(std::move(result.findings));
    return result;
}

} // namespace quantloupe
