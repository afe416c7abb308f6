#pragma once

#include "core/report/text_sink.h"

namespace quantloupe {

struct Report;

/// One screen for a model card, whatever the size of the model.
void writeReportMarkdown(const Report& report, const TextSink& sink);

} // namespace quantloupe
