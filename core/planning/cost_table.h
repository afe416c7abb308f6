#pragma once

// What each candidate costs and loses on each linear layer: all that a plan needs of the weights.

#include "core/planning/planner.h"
#include "core/planning/targets.h"

namespace quantloupe {

struct ChoiceCost {
    std::uint64_t bits = 0;  ///< As bits per weight count them.
    std::uint64_t bytes = 0; ///< Of its arrays.
    /// About what its arrays add to headers. The planner needs only their differences to be near the truth.
    std::uint64_t headerBytes = 0;
    double error = 0;

    ChoiceCost& operator+=(const ChoiceCost& other);
};

/// A choice is the index of a candidate, or keep().
struct CostTable {
    struct Layer {
        std::size_t place = 0; ///< Among the checkpoint's tensors.
        std::size_t set = 0;
        /// For each choice. Only those that its set is open to have a meaning.
        std::vector<ChoiceCost> costs;
    };

    /// Layers that take one scheme together.
    struct Set {
        std::vector<bool> isOpenTo; ///< For each choice.
        std::vector<ChoiceCost> costs;
    };

    PlanCandidates candidates;
    std::vector<Assignment> allKept; ///< One for each of the checkpoint's tensors.
    std::vector<Layer> layers;       ///< In the checkpoint's order.
    std::vector<Set> sets;
    bool tiesAllExperts =
        false; ///< transformers must read the output, and it has one scheme for all experts.
    std::string measure;
    bool usesImportance = false; ///< Whether an importance file covers any layer.
    std::vector<Finding> findings;

    std::uint32_t keep() const { return static_cast<std::uint32_t>(candidates.schemes.size()); }
    std::string_view textOf(std::uint32_t choice) const
    {
        return choice == keep() ? keepScheme : candidates.schemes[choice].text;
    }
    const TensorInfo& infoOf(const Layer& layer) const { return allKept[layer.place].tensor->info(); }
    void sumSets();
};

/// From headers alone, so every error is still 0.
CostTable tabulateSizes(const Checkpoint& checkpoint, const PlanRequest& request);
/// Reads the weights. Closes the choices that would decode to NaN or infinity.
void tabulateErrors(CostTable& table, const Checkpoint& checkpoint, const PlanRequest& request,
                    const Execution& execution);
/// transformers refuses unquantized experts beside packed layers. They may still be kept if nothing else
/// fits.
void forbidKeepingExperts(CostTable& table);

} // namespace quantloupe
