#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/device.h>
#include <quantloupe/job_settings.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace quantloupe {

/// The options of `quantloupe analyze`.
struct AnalysisOptions {
    /// As `--scheme` takes them: "fp8", "int4:group64:asym". Empty for the default ones.
    std::vector<std::string> schemes;
    /// Globs of whole names. Without `include`, all tensors are taken.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    /// A llama.cpp imatrix or an importance file; empty for none.
    std::filesystem::path importance;
    /// Nothing for whichever would finish first.
    std::optional<Device> device;
    /// 0 for one on each core. No result depends on it.
    int threads = 0;
    /// Called often and from any of the job's threads, but from one at a time. What it throws ends the job.
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    /// Once a stop is requested, the job throws Cancelled.
    std::stop_token stop;
    /// Each tensor that keeps a lower SQNR is an error finding.
    std::optional<double> minSqnrDb;
    GateSettings gates;
    ReportSettings reports;
    /// `--calibrate`, in place of `importance`: the text on which to run the model first. Progress counts
    /// from 0 again once that is done.
    std::optional<TextSettings> calibration;
};

/// The figures of `quantloupe analyze --json`. One that is undefined or infinite is nothing.
struct ModelAnalysis {
    /// What one scheme loses, on a tensor or on all of them.
    struct Loss {
        std::string scheme;
        std::optional<double> bitsPerWeight;
        std::uint64_t bytes = 0;
        std::optional<double> mse;
        std::optional<double> sqnrDb;
        double maxAbsError = 0;
        std::optional<double> cosine;
        std::uint64_t flushed = 0;           ///< Values that were not zero, and became it.
        std::uint64_t nonfiniteDecoded = 0;  ///< Finite values that became NaN or infinite.
        std::optional<double> weightedError; ///< Where the importance file covers the tensor.
        /// Of |error|: count i is of [edge i, edge i + 1).
        std::vector<double> histogramEdges;
        std::vector<std::uint64_t> histogramCounts;
        /// For a tensor: why `quantize` would leave it as it is, such as "an embedding". Else empty.
        std::string whyKept;
        /// For a total: the size of all that `quantize` would write. Nothing if it would refuse the scheme.
        std::optional<std::uint64_t> writtenBytes;
        /// For a total of an analysis: half the weighted error of the tensors that `quantize` would round, in
        /// nats a token. Nothing unless the importance weighs outputs.
        std::optional<double> estimatedKl;
    };

    struct Measured {
        std::string name;
        std::uint64_t nonfinite = 0; ///< NaN and infinite values, which all other figures leave out.
        std::optional<double> min;
        std::optional<double> max;
        std::optional<double> rms;
        std::vector<Loss> results; ///< One for each scheme.

        // The rest is set only in a comparison, and for a model that was written.
        std::vector<std::string> copyNames; ///< The tensors of the copy that hold this one.
        std::string copyLayout;
        std::string cause; ///< What explains the error: "identical", "noise", or the code of a finding.
        std::optional<double> expectedSqnrDb; ///< Of the same kind of scheme, simulated on the original.
    };

    struct Skipped {
        std::string name;
        std::string reason;
    };

    struct Finding {
        enum class Severity { Note, Warning, Error };

        std::string code; ///< Stable, unlike the message.
        Severity severity = Severity::Note;
        std::optional<std::string> tensor;
        std::string message;
        /// The two sides of the fault, where it has them: "[5, 3]" and "[3, 5]".
        std::string expected;
        std::string found;
        std::string remedy; ///< What to do about it. May be empty.
    };

    std::string backend; ///< Such as "cpu/avx2".
    std::vector<Measured> tensors;
    std::vector<Loss> totals; ///< One for each scheme, from the pooled sums.
    std::vector<Skipped> skipped;
    std::vector<Finding> findings;
    bool passed = true; ///< Whether the command line would exit with status 0.
};

} // namespace quantloupe
