#include "core/report/check_json.h"

#include "core/report/json_stream.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

void addCheckMembers(JsonStream& json, const CheckResult& result)
{
    json.member("checkpoint", result.checkpoint);
    json.member("verdict", checkVerdict(result));
    json.member("headers_only", result.headersOnly);
    json.member("tensor_count", result.tensors);
    json.member("bytes_scanned", result.bytesScanned);
    json.member("tensor_parallel_sizes",
                result.tensorParallelSizes ? Json(*result.tensorParallelSizes) : Json());
    json.findings(result.findings);
    json.rows("not_checked", result.notChecked, [](const std::string& sentence) { return Json(sentence); });
}

void writeCheckJson(const CheckResult& result, const TextSink& sink)
{
    JsonStream json(sink, checkSchema);
    addCheckMembers(json, result);
    json.finish();
}

} // namespace quantloupe
