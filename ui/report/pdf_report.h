#pragma once

#include "core/platform/file_system.h"

#include <stop_token>

namespace quantloupe {

struct Report;

/// Draws a new file on A4 pages. Needs a QGuiApplication, but no display, and runs on any thread.
/// Throws Error, or Cancelled once it is stopped.
void writePdfReport(const Report& report, const fs::path& path, const std::stop_token& stop = {});

} // namespace quantloupe
