#pragma once

#include <quantloupe/error.h>
#include <quantloupe/model_analysis.h>
#include <quantloupe/model_check.h>
#include <quantloupe/model_comparison.h>
#include <quantloupe/model_evaluation.h>
#include <quantloupe/model_plan.h>
#include <quantloupe/model_report.h>
#include <quantloupe/model_writing.h>

#include <memory>
#include <span>
#include <string_view>

namespace quantloupe {

/// A logical tensor: a quantized weight with its scales counts as one.
struct ModelTensor {
    std::string name;
    std::vector<std::int64_t> shape;
    std::string dtype;  ///< Of its stored values or codes: "BF16", "F8_E4M3", "Q4_K".
    std::string layout; ///< "plain", "fp8-block"
    std::int64_t elements = 0;
    std::uint64_t bytes = 0; ///< As stored, with scales and zero points.
    std::optional<double> bitsPerWeight;
};

/// An open checkpoint. Copies are cheap, and any number of threads may use one. Failures throw Error.
class Model {
public:
    /// Reads headers only. `name` is a file, a shard index, a folder, `owner/name` in the Hugging Face
    /// cache, or "demo"; an existing path wins. Throws Cancelled once a stop is requested.
    static Model open(const std::string& name, const std::stop_token& stop = {});

    // Moving copies too, so that no Model is ever empty.
    Model(const Model&) = default;
    Model& operator=(const Model&) = default;

    /// A short name to show, never a whole path.
    const std::string& title() const;
    /// By name, with layer 2 before layer 10.
    const std::vector<ModelTensor>& tensors() const;
    /// Null if there is none.
    const ModelTensor* find(std::string_view name) const;

    /// A tensor's decoded values, row-major in its `shape`.
    std::vector<float> read(std::string_view name) const;
    /// Those from element `first` on that fill `values`, for tensors too large to hold.
    void read(std::string_view name, std::int64_t first, std::span<float> values) const;

    /// What each scheme would lose on each matrix.
    ModelAnalysis analyze(const AnalysisOptions& options = {}) const;

    /// Whether a checkpoint is sound, and why not. This takes a name as open() does, because open() refuses a
    /// damaged or absent shard. Here that is a finding, and the rest is still checked.
    static ModelCheck check(const std::string& name, const CheckOptions& options = {});

    /// What `copy` has lost against this model, and why.
    ModelComparison compare(const Model& copy, const ComparisonOptions& options = {}) const;

    /// Runs this model, its copies, and simulated schemes and plans on a text, and says how far their
    /// predictions differ. It runs on the CPU.
    ModelEvaluation evaluate(const std::vector<Model>& copies = {},
                             const EvaluationOptions& options = {}) const;

    /// Runs this model forward and backward on a text, on the CPU, and writes an importance file.
    ModelCalibration calibrate(const CalibrationOptions& options) const;

    /// A scheme for each linear layer, for the least error within a budget.
    ModelPlan plan(const PlanOptions& options) const;

    /// Writes a quantized checkpoint. It appears only when it is whole; the same call resumes a stopped one.
    ModelQuantization quantize(const QuantizeOptions& options) const;

    /// Writes plain safetensors, in the same way.
    ModelDequantization dequantize(const DequantizeOptions& options) const;

private:
    struct State;

    explicit Model(std::shared_ptr<const State> state);

    std::shared_ptr<const State> m_state;
};

} // namespace quantloupe
