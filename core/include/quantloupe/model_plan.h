#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/model_analysis.h>

namespace quantloupe {

/// The options of `quantloupe plan`. Members that AnalysisOptions has too mean the same here.
struct PlanOptions {
    /// Set exactly one of the two budgets, or `like`.
    std::optional<double> bitsPerWeight; ///< Of the planned tensors.
    std::optional<std::uint64_t> bytes;  ///< Of the whole output.
    std::vector<std::string> schemes;    ///< The candidates. Empty for those of the target.
    std::string target;                  ///< "vllm", "transformers", "llama.cpp", or empty for any.
    std::string layout;                  ///< Empty for the default.
    std::filesystem::path output;        ///< Where to save the plan as JSON. May be empty.
    std::filesystem::path recipe;        ///< Where to save it as a recipe for llm-compressor. May be empty.
    bool force = false;                  ///< Replace the files to save if they exist.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::filesystem::path importance;
    std::optional<Device> device;
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    GateSettings gates;
    ReportSettings reports;
    /// With `output`, its result is saved beside the plan: plan.importance.safetensors for plan.json.
    std::optional<TextSettings> calibration;
    std::string like; ///< A quantized copy whose choices to take, named as for Model::open().
    std::filesystem::path tensorTypes; ///< Where to save the plan for llama-quantize. May be empty.
};

/// The figures of `quantloupe plan --json`. You may change a tensor's scheme before you quantize by it.
struct ModelPlan {
    struct Choice {
        std::string name;
        std::string scheme; ///< Or "keep".
        std::uint64_t elements = 0;
        std::uint64_t bytes = 0;
        double error = 0;
    };

    std::string verdict; ///< One sentence.
    std::string layout;
    std::string target;
    std::uint64_t bytes = 0;  ///< Of the whole output.
    double bitsPerWeight = 0; ///< Of the planned tensors.
    std::string measure;      ///< The kind of error that was minimised.
    double error = 0;
    /// The importance file that the plan was made with, and that quantizing by it needs. Both may be empty.
    std::string importanceFile;
    std::string importanceSha256;
    std::vector<Choice> tensors;
    std::vector<ModelAnalysis::Finding> findings;
    bool passed = true; ///< Whether the command line would exit with status 0.
};

} // namespace quantloupe
