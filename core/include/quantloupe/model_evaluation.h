#pragma once

// Structs gain members at their ends, and enums gain values.

#include <quantloupe/model_analysis.h>

namespace quantloupe {

/// The options of `quantloupe evaluate`. Members that AnalysisOptions has too mean the same here.
struct EvaluationOptions {
    std::vector<std::string> schemes; ///< To simulate. With no candidate at all, the default ones are taken.
    std::vector<std::filesystem::path> planFiles;
    bool noiseFloor = false; ///< Adds the original, with its hidden state in BF16, as a candidate.
    /// Each is a scheme, "none", or empty for what the candidate declares.
    std::string activations;
    std::string kvCache;
    /// Either one steers the schemes that search. A plan finds its own importance.
    std::filesystem::path importance;
    std::optional<TextSettings> calibration;
    TextSettings text;                   ///< To judge on.
    std::filesystem::path savedTokenIds; ///< Where to save the ids that were used, as .npy. May be empty.
    bool force = false;                  ///< Replace that file if it exists.
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
    /// Each candidate with a higher mean KL is an error finding.
    std::optional<double> maxKl;
    GateSettings gates;
    ReportSettings reports;
};

/// The figures of `quantloupe evaluate --json`.
struct ModelEvaluation {
    /// Of KL(original || candidate) in nats, over all positions.
    struct Divergence {
        double mean = 0;
        double standardError = 0;
        double median = 0;
        double p99 = 0;
        double max = 0;
    };

    /// How far a candidate's hidden state is from the original's, after one layer.
    struct Layer {
        std::int64_t layer = 0;
        double relativeError = 0; ///< The norm of the difference over that of the original.
        double tokenError = 0;    ///< The same for each token, as a root mean square.
    };

    /// A position where a candidate differs most. The texts are raw: they may hold any bytes.
    struct Token {
        std::int64_t window = 0;
        std::int64_t position = 0;
        double kl = 0;
        std::string context;        ///< The last few tokens, up to and with the one at `position`.
        std::string originalChoice; ///< The next token that the original finds likeliest.
        std::string candidateChoice;
    };

    /// What one of a copy's static scales did on this text.
    struct Clipping {
        std::string tensor;
        double limit = 0;        ///< The largest magnitude that the scale can hold.
        double largest = 0;      ///< The largest that came.
        double clippedShare = 0; ///< Of all values.
    };

    struct Candidate {
        std::string name;
        std::string kind;         ///< "copy", "scheme", "plan" or "noise_floor".
        std::uint64_t bytes = 0;  ///< Of a copy's files, or of those that `quantize` would write.
        double bitsPerWeight = 0; ///< Of the linear layers.
        std::string activations;  ///< How they were rounded, or "none".
        std::string kvCache;
        /// Nothing if the candidate gave NaN or infinity. The next two are then 0.
        std::optional<Divergence> kl;
        double top1Agreement = 0; ///< From 0 to 1.
        double perplexity = 0;
        std::vector<Layer> layers;
        std::vector<Token> worstTokens;
        std::vector<Clipping> clippings;
        std::vector<std::string> tiedWith; ///< The candidates whose KL differs from this one's only by noise.
    };

    struct Outlier {
        std::int64_t channel = 0;
        double largest = 0;
    };

    /// What enters one linear layer of the original.
    struct Input {
        std::string tensor; ///< The weight's name. For experts, with * in place of their number.
        std::optional<std::int64_t> layer;
        double largest = 0;
        double rms = 0;
        double usualChannel = 0; ///< The median of the channels' largest magnitudes.
        std::vector<Outlier> outliers;
        /// If one scale were fixed on the first half of the tokens, the share of the others that it would
        /// clip.
        double staticClippedTokens = 0;
    };

    std::string verdict; ///< What the evaluation means, in words.
    std::string backend;
    std::string text; ///< "the built-in text", or the names of the files.
    std::int64_t windows = 0;
    std::int64_t context = 0;
    std::uint64_t referenceBytes = 0;
    double referenceBitsPerWeight = 0;
    double referencePerplexity = 0;
    std::vector<Candidate> results; ///< The copies, then the schemes, then the plans, as they were given.
    std::vector<Input> activations;
    std::vector<ModelAnalysis::Finding> findings;
    bool passed = true; ///< Whether the command line would exit with status 0.
};

/// The options of `quantloupe calibrate`. Members that AnalysisOptions has too mean the same here.
struct CalibrationOptions {
    std::filesystem::path output; ///< The importance file to write.
    TextSettings text;
    /// Where to save the ids that were used, and the next tokens drawn from the model, as .npy. May be empty.
    std::filesystem::path savedTokenIds;
    std::filesystem::path savedLabels;
    bool force = false; ///< Replace those three files if they exist.
    int threads = 0;
    std::function<void(std::uint64_t done, std::uint64_t total)> onProgress;
    std::stop_token stop;
};

/// The figures of `quantloupe calibrate --json`.
struct ModelCalibration {
    std::string text; ///< "the built-in text", or the names of the files.
    std::int64_t windows = 0;
    std::int64_t context = 0;
    std::int64_t tensorCount = 0;      ///< How many tensors the file covers.
    std::int64_t unreachedExperts = 0; ///< No token went to them.
};

} // namespace quantloupe
