#include "core/compute/matrix_product.h"

#include "core/base/assertion.h"
#include "core/base/error.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

namespace quantloupe {

void multiplyMatrices(Operand left, Operand right, MatrixView out, ProductMode mode, float scale)
{
    const std::int64_t depth = left.isTransposed ? left.view.rows : left.view.cols;
    QUANTLOUPE_ASSERT(depth == (right.isTransposed ? right.view.cols : right.view.rows));
    QUANTLOUPE_ASSERT(out.rows == (left.isTransposed ? left.view.cols : left.view.rows));
    QUANTLOUPE_ASSERT(out.cols == (right.isTransposed ? right.view.rows : right.view.cols));

    // oneDNN would split the sums among as many threads as OpenMP offers, and round them differently.
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    const dnnl_status_t status =
        dnnl_sgemm(left.isTransposed ? 'T' : 'N', right.isTransposed ? 'T' : 'N', out.rows, out.cols, depth,
                   scale, left.view.data, left.view.stride, right.view.data, right.view.stride,
                   mode == ProductMode::Add ? 1 : 0, out.data, out.stride);
    omp_set_num_threads(threads);
    if (status == dnnl_out_of_memory)
        throw std::bad_alloc();
    if (status != dnnl_success)
        throw deviceError("oneDNN could not multiply two matrices; its status is {}.",
                          static_cast<int>(status));
}

} // namespace quantloupe
