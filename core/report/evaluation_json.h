#pragma once

#include "core/report/text_sink.h"
#include "core/results/evaluation.h"

namespace quantloupe {

class JsonStream;

inline constexpr std::string_view evaluationSchema = "quantloupe.evaluation/1";
void addEvaluationMembers(JsonStream& json, const Evaluation& evaluation);
void writeEvaluationJson(const Evaluation& evaluation, const TextSink& sink);

} // namespace quantloupe
