#pragma once

#include "core/report/destination.h"
#include "core/report/text_sink.h"

namespace quantloupe {

struct Report;

/// Writes a file that is not there yet, as ReportFormat::write does.
using ReportWriter = std::function<void(const Report& report, const fs::path& path)>;

/// In the format of its extension, by writeToDestination(). `drawPdf` writes the format that core cannot.
void writeReport(const Report& report, const Destination& destination, const ReportWriter& drawPdf = {});

/// For formats of text: a new file of the pieces that `compose` gives its sink.
void writeTextFile(const fs::path& path, const std::function<void(const TextSink&)>& compose);

} // namespace quantloupe
