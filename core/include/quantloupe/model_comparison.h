#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/model_analysis.h>

namespace quantloupe {

/// The options of `quantloupe compare`. Members that AnalysisOptions has too mean the same here.
struct ComparisonOptions {
    /// Each is REGEX=REPLACEMENT, and renames tensors that would not pair otherwise.
    std::vector<std::string> maps;
    /// The globs and the importance file go by the original's names.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::filesystem::path importance;
    std::optional<Device> device;
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    std::optional<double> minSqnrDb;
    GateSettings gates;
    ReportSettings reports;
    std::optional<TextSettings> calibration;
};

/// The figures of `quantloupe compare --json`.
struct ModelComparison {
    std::string verdict; ///< What the comparison means, in words.
    /// The real error of the copy, as the one scheme "all". Tensors that have no pair are skipped.
    ModelAnalysis analysis;
};

} // namespace quantloupe
