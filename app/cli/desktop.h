#pragma once

// The desktop application, which lies beside this program or else on the PATH.

#include <filesystem>
#include <string>
#include <vector>

namespace quantloupe {
struct Report;
}

namespace quantloupe::cli {

/// Throws an Error if it is absent. `need` starts the sentence: "A PDF is drawn by".
std::filesystem::path findDesktopProgram(std::string_view need);

/// Replaces this process with it. Throws an Error if it cannot.
[[noreturn]] void becomeDesktopProgram(std::vector<std::string> words);

/// Has it draw a report, which takes no display.
void drawPdfOnDesktop(const std::filesystem::path& program, const Report& report,
                      const std::filesystem::path& path);

} // namespace quantloupe::cli
