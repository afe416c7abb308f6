#pragma once

#include "core/report/text_sink.h"

namespace quantloupe {

struct Report;

/// One page that needs no other file, and may fetch none. Its words and the start of each table need no
/// script.
void writeReportHtml(const Report& report, const TextSink& sink);

} // namespace quantloupe
