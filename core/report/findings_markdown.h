#pragma once

#include "core/platform/file_system.h"
#include "core/results/check_result.h"

#include <span>

namespace quantloupe {

/// A `###` section for each cause, with its first few findings and its remedy. Messages lose the folders that
/// lead to `privatePaths`, such as Checkpoint::files, since Markdown is made to be published.
std::string findingsMarkdown(std::span<const Finding> findings, std::span<const fs::path> privatePaths);

/// The same under `verdict`, and followed by what was not checked: the text of a bug report.
std::string checkMarkdown(const CheckResult& result, std::string_view verdict,
                          std::span<const fs::path> privatePaths);

} // namespace quantloupe
