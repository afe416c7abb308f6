#pragma once

#include "core/report/text_sink.h"
#include "core/results/check_result.h"

namespace quantloupe {

class JsonStream;

inline constexpr std::string_view checkSchema = "quantloupe.check/1";
void addCheckMembers(JsonStream& json, const CheckResult& result);
void writeCheckJson(const CheckResult& result, const TextSink& sink);

} // namespace quantloupe
