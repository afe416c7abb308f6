#include "core/report/quantization_json.h"

#include "core/report/json_reports.h"
#include "core/report/written_json.h"
#include "core/writing/quantize.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Without the keys of errors, which nobody must take for zeros.
Json unmeasuredTensorJson(const TensorAnalysis& tensor)
{
    Json json;
    json["name"] = tensor.name;
    json["shape"] = tensor.shape;
    json["dtype"] = tensor.dtype;
    json["layout"] = tensor.layout;
    Json& result = json["results"][0];
    result["scheme"] = tensor.counterpart.value_or(Counterpart{}).layout;
    result["bits_per_weight"] = numberOrNull(tensor.results.front().bitsPerWeight());
    return json;
}

} // namespace

void writeQuantizationJson(std::string_view layout, const WriteOptions& options, const QuantizeResult& result,
                           const TextSink& sink)
{
    const Analysis& analysis = result.analysis;
    JsonStream json(sink, "quantloupe.quantization/1");
    json.member("checkpoint", analysis.checkpoint);
    json.member("layout", layout);
    json.member("loaders", Json(namesOfWorkingLoaders(result.loaders)));
    json.member("backend", analysis.backend);
    addWrittenMembers(json, options, result.written);
    if (options.dryRun)
        json.rows("tensors", analysis.tensors, unmeasuredTensorJson);
    else
        addAnalysedTensors(json, analysis);
    addAnalysisTotals(json, analysis);
    json.finish();
}

} // namespace quantloupe
