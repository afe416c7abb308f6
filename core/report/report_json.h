#pragma once

#include "core/report/text_sink.h"

namespace quantloupe {

struct Report;

/// The document that `--json` prints, with what tells where it came from.
void writeReportJson(const Report& report, const TextSink& sink);

} // namespace quantloupe
