#pragma once

#include "core/report/text_sink.h"

#include <filesystem>
#include <span>

namespace quantloupe {

struct Report;

/// However they are spelled or linked, and whether or not they exist.
bool isAmongPaths(const std::filesystem::path& path, std::span<const std::filesystem::path> others);

/// To call before the work. Throws an Error for an unknown extension, a folder that cannot be written, and
/// a path that is among `inUse` or belongs to any checkpoint. Any other file may be replaced.
void requireReportPath(const std::filesystem::path& path, std::span<const std::filesystem::path> inUse = {});

/// Writes a file that is not there yet, as ReportFormat::write does.
using ReportWriter = std::function<void(const Report& report, const std::filesystem::path& path)>;

/// In the format of its extension, whole or not at all. `drawPdf` writes the format that core cannot.
void writeReport(const Report& report, const std::filesystem::path& path, const ReportWriter& drawPdf = {});

/// For formats of text: a new file of the pieces that `compose` gives its sink.
void writeTextFile(const std::filesystem::path& path, const std::function<void(const TextSink&)>& compose);

} // namespace quantloupe
