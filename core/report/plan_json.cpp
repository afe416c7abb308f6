#include "core/report/plan_json.h"

#include "core/report/json_stream.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

Json plannedTensorJson(const PlannedTensor& tensor)
{
    Json json;
    json["name"] = tensor.name;
    json["scheme"] = tensor.scheme;
    json["elements"] = tensor.elements;
    json["bytes"] = tensor.bytes;
    json["error"] = tensor.error;
    return json;
}

} // namespace

void addPlanMembers(JsonStream& json, const Plan& plan)
{
    json.member("checkpoint", plan.checkpoint);
    json.member("backend", plan.backend);
    json.member("layout", plan.layout);
    json.member("target", plan.target.empty() ? Json() : Json(plan.target));
    json.member("bytes", plan.bytes);
    json.member("bits_per_weight", plan.bitsPerWeight);
    json.member("measure", plan.measure);
    json.member("importance", plan.importanceSha256.empty()
                                  ? Json()
                                  : Json{{"file", plan.importanceFile}, {"sha256", plan.importanceSha256}});
    json.member("error", plan.error);
    json.rows("tensors", plan.tensors, plannedTensorJson);
    json.findings(plan.findings);
}

void writePlanJson(const Plan& plan, const TextSink& sink)
{
    JsonStream json(sink, planSchema);
    addPlanMembers(json, plan);
    json.finish();
}

} // namespace quantloupe
