#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/model_check.h>
#include <quantloupe/model_comparison.h>
#include <quantloupe/model_evaluation.h>
#include <quantloupe/model_plan.h>

#include <variant>

namespace quantloupe {

/// The options of `quantloupe report`. Members that AnalysisOptions has too mean the same here.
struct SavedReportOptions {
    std::optional<double> minSqnrDb;
    GateSettings gates;
    ReportSettings reports;
};

/// A result that was saved as an .h5 report.
struct ModelReport {
    /// Reads one saved report, or merges the saved parts of an analysis. Needs no weights. Throws Error.
    static ModelReport open(const std::vector<std::filesystem::path>& files,
                            const SavedReportOptions& options = {});

    std::string version; ///< Of the program that measured.
    std::string command;
    std::variant<ModelAnalysis, ModelComparison, ModelCheck, ModelPlan, ModelEvaluation> result;
};

} // namespace quantloupe
