#pragma once

// The models that are held against an original: copies, and schemes or plans that are simulated on it.

#include "core/inference/run.h"
#include "core/inference/runtime_rounding.h"
#include "core/writing/simulated_weights.h"

namespace quantloupe::inference {

/// The checkpoints that it was made from must outlive it.
struct Candidate {
    CandidateResult result; ///< With its name, kind and sizes.
    std::vector<Finding> findings;
    std::shared_ptr<const ModelWeights> weights;
    std::unique_ptr<SimulatedWeights> simulated;
    std::unique_ptr<RuntimeRounding> rounding;

    RunnableModel model() const { return {weights.get(), simulated.get(), rounding.get()}; }
};

/// Reads no weights. Each function throws an Error for a candidate that cannot be run.
class CandidateMaker {
public:
    CandidateMaker(const Checkpoint& original, RoundingOptions rounding);

    Candidate original() const;
    Candidate noiseFloor() const;
    Candidate ofCopy(const Checkpoint& copy) const;
    /// `importance` may be null.
    Candidate ofScheme(const Scheme& scheme, std::shared_ptr<const Importance> importance) const;
    Candidate ofPlan(std::string name, const Plan& plan, std::shared_ptr<const Importance> importance) const;

private:
    Candidate simulating(const Assignments& assignments, std::shared_ptr<const Importance> importance) const;

    const Checkpoint& m_original;
    RoundingOptions m_rounding;
    std::shared_ptr<const ModelWeights> m_weights;
};

} // namespace quantloupe::inference
