#pragma once

#include "core/base/matrix_view.h"

namespace quantloupe {

/// A factor of a product.
struct Operand {
    Operand(MatrixView matrix, bool transposes = false)
        : view(matrix), isTransposed(transposes) {} // NOLINT(*-explicit-*)

    MatrixView view;
    bool isTransposed;
};

inline Operand transposed(MatrixView matrix)
{
    return {matrix, true};
}

enum class ProductMode : std::uint8_t { Overwrite, Add };

/// Puts scale * left * right into `out`, in F32 and on the calling thread alone. Every processor with a fused
/// multiply-add gives the same bits.
void multiplyMatrices(Operand left, Operand right, MatrixView out, ProductMode mode = ProductMode::Overwrite,
                      float scale = 1);

} // namespace quantloupe
