#pragma once

#include "core/analysis/check_result.h"
#include "core/report/text_sink.h"

namespace quantloupe {

/// `quantloupe.check/1` of docs/commands.md.
void writeCheckJson(const CheckResult& result, const TextSink& sink);

} // namespace quantloupe
