#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/model_analysis.h>

namespace quantloupe {

/// The options of `quantloupe check`. Members that AnalysisOptions has too mean the same here.
struct CheckOptions {
    bool headersOnly = false;  ///< Read no weights.
    bool verifyHashes = false; ///< Also compare each file with its hash in the Hugging Face cache.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::optional<Device> device;
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    GateSettings gates;
    ReportSettings reports;
};

/// The figures of `quantloupe check --json`.
struct ModelCheck {
    std::string verdict; ///< One sentence.
    std::size_t tensorCount = 0;
    std::uint64_t bytesScanned = 0;
    /// The tensor-parallel sizes that leave blocks and groups whole. Nothing if the weights have neither.
    std::optional<std::vector<int>> tensorParallelSizes;
    std::vector<std::string> notChecked; ///< Each is a sentence.
    std::vector<ModelAnalysis::Finding> findings;
    bool passed = true; ///< Whether the command line would exit with status 0.
};

} // namespace quantloupe
