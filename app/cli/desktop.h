#pragma once

// The desktop application, which lies beside this program or else on the PATH.

#include "core/platform/file_system.h"

#include <string>
#include <vector>

namespace quantloupe {
struct Report;
}

namespace quantloupe::cli {

/// Throws an Error if it is absent. `need` starts the sentence: "A PDF is drawn by".
fs::path findDesktopProgram(std::string_view need);

/// Replaces this process with it. Throws an Error if it cannot.
[[noreturn]] void becomeDesktopProgram(std::vector<std::string> words);

/// Has it draw a report, which takes no display.
void drawPdfOnDesktop(const fs::path& program, const Report& report, const fs::path& path);

} // namespace quantloupe::cli
