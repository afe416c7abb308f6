#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/dtype.h>
#include <quantloupe/model_plan.h>

namespace quantloupe {

/// The options of `quantloupe quantize`. Members that AnalysisOptions has too mean the same here.
struct QuantizeOptions {
    std::filesystem::path output; ///< A folder, or a file whose name ends in ".gguf".
    /// Set one of these three, or `rules` alone.
    std::string scheme;
    std::optional<ModelPlan> plan;
    std::filesystem::path planFile;
    /// Each is GLOB=SCHEME, and overrides the scheme or the plan. The last one that matches wins.
    std::vector<std::string> rules;
    std::string layout; ///< Empty for the plan's, or the default.
    std::uint64_t maxShardBytes = 5'000'000'000;
    bool force = false;  ///< Replace a GGUF, or the checkpoint in a folder. Other files there are kept.
    bool dryRun = false; ///< Only say what would be written.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::filesystem::path importance;
    std::optional<Device> device;
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    std::optional<double> minSqnrDb;
    GateSettings gates;
    /// The runtime that must load the output: "vllm", "transformers", "llama.cpp" or "comfyui". Empty for the
    /// plan's, or any.
    std::string target;
    std::optional<TextSettings> calibration;
};

/// The options of `quantloupe dequantize`. Members that AnalysisOptions has too mean the same here.
struct DequantizeOptions {
    std::filesystem::path output; ///< A folder.
    /// BF16, F16 or F32, for every float. Without it, only quantized weights change: to the model's type.
    std::optional<DType> dtype;
    std::uint64_t maxShardBytes = 5'000'000'000;
    bool force = false;  ///< Replace the checkpoint in a folder that is not empty. Other files are kept.
    bool dryRun = false; ///< Only say what would be written.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::optional<Device> device;
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    GateSettings gates;
};

/// What was written, or in a dry run what would be.
struct WrittenModel {
    struct File {
        std::string name; ///< Relative to the output folder.
        std::uint64_t bytes = 0;
    };

    std::vector<File> files;
    std::uint64_t bytes = 0;
    std::size_t resumedShards = 0;    ///< Those that an interrupted run had finished.
    std::vector<std::string> leftOut; ///< Files of the input's folder that were not copied.
    /// Your own files that had to leave the output folder, by their new paths.
    std::vector<std::filesystem::path> setAside;
};

/// The figures of `quantloupe quantize --json`.
struct ModelQuantization {
    std::string layout;
    WrittenModel written;
    /// The error of what was written, with the findings. Kept tensors are skipped, and a tensor's scheme is
    /// its `copyLayout`. A dry run measures nothing, so only its sizes have a meaning.
    ModelAnalysis analysis;
    std::vector<std::string>
        loaders; ///< The runtimes that are known to load the output, as `target` names them.
};

/// The figures of `quantloupe dequantize --json`.
struct ModelDequantization {
    std::size_t tensorCount = 0;
    std::size_t dequantizedCount = 0;
    WrittenModel written;
    std::vector<ModelAnalysis::Finding> findings;
    bool passed = true; ///< Whether the command line would exit with status 0.
};

} // namespace quantloupe
