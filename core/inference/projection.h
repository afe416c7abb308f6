#pragma once

// Products with weights. A weight is decoded a slab of rows at a time, and each slab serves all tokens.

#include "core/compute/matrix_product.h"
#include "core/inference/run.h"

namespace quantloupe::inference {

/// How many of a weight's rows are decoded together.
std::int64_t slabRowsOf(const Weight& weight);
/// Rows of a weight as the model has them, outputs being rows.
Workspace::Buffer readSlab(Workspace& workspace, const RunnableModel& model, const Weight& weight,
                           std::int64_t firstRow, std::int64_t rows);

/// As multiplyMatrices(), on all threads. The tiles follow from the shapes alone, and so does the result.
void multiplyInTiles(const Workspace& workspace, MatrixView left, Operand right, MatrixView out,
                     ProductMode mode = ProductMode::Overwrite);

/// `input` as the runtime hands it to the weight: rounded, or as it is. `context` is the length of a window.
Activations inputAsRounded(Run& run, const Activations& input, const Weight& weight, std::int64_t context);

struct ProjectionOptions {
    /// For an expert: the row in the batch that each row of the input was taken from.
    std::span<const std::int64_t> tokens;
    /// Only its gradient will be used, so the output is left at zero.
    bool skipsOutput = false;
};

/// A linear layer.
Activations project(Run& run, const Activations& input, const Weight& weight,
                    const ProjectionOptions& options = {});

} // namespace quantloupe::inference
