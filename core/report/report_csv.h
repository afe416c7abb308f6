#pragma once

#include "core/report/text_sink.h"

namespace quantloupe {

struct Report;

/// One table, as RFC 4180 has it: a row for each tensor and scheme, finding, or planned tensor.
void writeReportCsv(const Report& report, const TextSink& sink);

} // namespace quantloupe
