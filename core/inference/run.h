#pragma once

// One model's way through a layer, for a batch of windows. Each step is a function that computes its output.
// If the run keeps a tape, the step also records how a gradient flows back through it.

#include "core/inference/model_weights.h"
#include "core/inference/workspace.h"

namespace quantloupe {
class RuntimeRounding;
class SimulatedWeights;
} // namespace quantloupe

namespace quantloupe::inference {

/// What a step puts out, a token to a row. Copies of it share the same memory.
class Activations {
public:
    Activations() = default;
    Activations(Workspace& workspace, Workspace::Buffer values);
    /// For memory that outlives it.
    Activations(Workspace& workspace, MatrixView values)
        : Activations(workspace, Workspace::Buffer{{}, values})
    {
    }

    explicit operator bool() const { return m_shared != nullptr; }
    std::int64_t rows() const { return m_shared->values.view.rows; }
    std::int64_t cols() const { return m_cols; }
    MatrixView values() const { return m_shared->values.view.colRange(m_firstCol, m_cols); }
    /// Of the loss by values(). It starts at zero, and each step that used the values adds to it.
    MatrixView gradient() const;
    /// Some of its columns, without a copy.
    Activations columns(std::int64_t first, std::int64_t count) const;

private:
    struct Shared {
        Workspace* workspace;
        Workspace::Buffer values;
        Workspace::Buffer gradient;
    };

    std::shared_ptr<Shared> m_shared;
    std::int64_t m_firstCol = 0;
    std::int64_t m_cols = 0;
};

/// Sees each product with a weight.
class ProductObserver {
public:
    virtual ~ProductObserver() = default;

    /// `tokens` has the number of each row's token among all tokens of the job.
    virtual void onInput(const Weight& weight, MatrixView input, std::span<const std::int64_t> tokens) = 0;
    virtual void onOutputGradient(const Weight& /*weight*/, MatrixView /*gradient*/) {}
};

/// A model with all that is done to it. The two that may be null leave it as its files have it.
struct RunnableModel {
    const ModelWeights* weights = nullptr;
    SimulatedWeights* simulated = nullptr;
    RuntimeRounding* rounding = nullptr;
};

class Run {
public:
    struct Options {
        std::int64_t context = 0;
        std::int64_t firstToken = 0; ///< Of the batch, among all tokens of the job.
        ProductObserver* observer = nullptr;
        bool keepsTape = false;
    };

    Run(Workspace& workspace, RunnableModel model, Options options)
        : m_workspace(workspace), m_model(model), m_options(options)
    {
    }

    Workspace& workspace() const { return m_workspace; }
    const RunnableModel& model() const { return m_model; }
    const Architecture& architecture() const { return m_model.weights->architecture; }
    const Options& options() const { return m_options; }

    Activations allocate(std::int64_t rows, std::int64_t cols) const
    {
        return {m_workspace, m_workspace.allocate(rows, cols)};
    }

    /// `step` adds to the gradients of a step's inputs, from that of its output.
    template <typename Step>
    void onBackward(Step&& step)
    {
        if (m_options.keepsTape)
            m_tape.emplace_back(std::forward<Step>(step));
    }
    /// Runs the tape from its end, and frees each step's memory on the way.
    void backward();

private:
    Workspace& m_workspace;
    RunnableModel m_model;
    Options m_options;
    std::vector<std::function<void()>> m_tape;
};

} // namespace quantloupe::inference
