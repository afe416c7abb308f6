#pragma once

#include "core/planning/plan_file.h"
#include "core/report/text_sink.h"

namespace quantloupe {

class JsonStream;

void addPlanMembers(JsonStream& json, const Plan& plan);
void writePlanJson(const Plan& plan, const TextSink& sink);

} // namespace quantloupe
