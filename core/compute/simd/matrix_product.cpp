// Highway includes this file once for each instruction set, as it does kernels.cpp.
//
// A block of the right factor is copied into narrow strips, and stays in the second-level cache. A few rows
// of the left factor then meet one strip after another, with all their sums in registers.

#include "core/compute/matrix_product.h"

#include "core/base/assertion.h"
#include "core/base/transpose_bytes.h"
#include "core/base/widest_target.h"

#include <algorithm>
#include <array>
#include <memory>

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/simd/matrix_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quantloupe::HWY_NAMESPACE::product {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> df;
using Floats = hn::Vec<decltype(df)>;
constexpr std::int64_t lanes = hn::MaxLanes(df);

/// The sums take three quarters of the registers, of which AVX-512 and NEON have 32 and the others 16.
constexpr std::int64_t stripVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr std::int64_t stripCols = stripVectors * lanes;
constexpr std::int64_t rowsAtOnce = 6;
constexpr std::int64_t lineFloats = 16;
constexpr std::int64_t blockCols = 320;
/// Each sum is rounded into the result after this many terms, so it must be the same for all targets.
constexpr std::int64_t blockDepth = 288;
static_assert(blockCols % stripCols == 0);

struct HWY_ALIGN_MAX StripRow {
    std::array<float, stripCols> values;
};

using LeftRows = std::array<std::array<float, blockDepth>, rowsAtOnce>;

/// Copies a rectangle of the factor into rows that lie `stride` apart.
void copyPart(const Operand& factor, const Rect& part, float* out, std::int64_t stride)
{
    constexpr std::int64_t width = sizeof(float);
    const MatrixView& in = factor.view;
    if (factor.isTransposed) {
        transposeBytes(width, part.extent().transposed(),
                       reinterpret_cast<const std::byte*>(in.row(part.col) + part.row), in.stride * width,
                       reinterpret_cast<std::byte*>(out), stride * width);
        return;
    }
    for (std::int64_t row = 0; row < part.rows; ++row)
        std::copy_n(in.row(part.row + row) + part.col, part.cols, out + (row * stride));
}

/// `out` has `rowsAtOnce` rows and `stripCols` columns.
HWY_NOINLINE void multiplyStrip(const LeftRows& left, const StripRow* strip, std::int64_t depth,
                                MatrixView out, ProductMode mode, float scale)
{
    std::array<std::array<Floats, stripVectors>, rowsAtOnce> sums; // NOLINT(*-member-init)
    for (std::int64_t row = 0; row < rowsAtOnce; ++row) {
        sums[row].fill(hn::Zero(df));
        for (std::int64_t col = 0; col < stripCols; col += lineFloats)
            __builtin_prefetch(out.row(row) + col, 1);
    }
    HWY_UNROLL(2)
    for (std::int64_t term = 0; term < depth; ++term) {
        HWY_UNROLL(6)
        for (std::int64_t row = 0; row < rowsAtOnce; ++row) {
            const Floats factor = hn::Set(df, left[row][term]);
            HWY_UNROLL(4)
            for (std::int64_t i = 0; i < stripVectors; ++i)
                sums[row][i] =
                    hn::MulAdd(factor, hn::LoadU(df, &strip[term].values[i * lanes]), sums[row][i]);
        }
    }
    HWY_UNROLL(6)
    for (std::int64_t row = 0; row < rowsAtOnce; ++row) {
        HWY_UNROLL(4)
        for (std::int64_t i = 0; i < stripVectors; ++i) {
            float* to = out.row(row) + (i * lanes);
            const Floats before = mode == ProductMode::Add ? hn::LoadU(df, to) : hn::Zero(df);
            hn::StoreU(hn::MulAdd(sums[row][i], hn::Set(df, scale), before), df, to);
        }
    }
}

/// The same for a smaller `out`, by way of a copy.
void multiplyEdge(const LeftRows& left, const StripRow* strip, std::int64_t depth, MatrixView out,
                  ProductMode mode, float scale)
{
    std::array<float, rowsAtOnce * stripCols> values{};
    const MatrixView whole{values.data(), rowsAtOnce, stripCols, stripCols};
    const Rect used = Rect::whole({out.rows, out.cols});
    if (mode == ProductMode::Add)
        copyPart(out, used, whole.data, whole.stride);
    multiplyStrip(left, strip, depth, whole, mode, scale);
    copyPart(whole, used, out.data, out.stride);
}

/// `block` is of the right factor, and `strips` has room for it.
void multiplyBlock(const Operand& left, const Operand& right, const Rect& block, StripRow* strips,
                   MatrixView out, ProductMode mode, float scale)
{
    const std::int64_t depth = block.rows;
    const std::int64_t stripCount = ceilDiv(block.cols, stripCols);
    for (std::int64_t index = 0; index < stripCount; ++index) {
        const Rect part = block.piece({depth, stripCols}, index);
        StripRow* strip = strips + (index * depth);
        if (part.cols < stripCols)
            std::fill_n(strip, depth, StripRow{});
        copyPart(right, part, strip->values.data(), stripCols);
    }
    HWY_ALIGN_MAX LeftRows rows{};
    for (std::int64_t top = 0; top < out.rows; top += rowsAtOnce) {
        const std::int64_t height = std::min(rowsAtOnce, out.rows - top);
        copyPart(left, {0, top, block.row, height, depth}, rows[0].data(), blockDepth);
        for (std::int64_t index = 0; index < stripCount; ++index) {
            const std::int64_t col = index * stripCols;
            const MatrixView part =
                out.rowRange(top, height).colRange(block.col + col, std::min(stripCols, block.cols - col));
            const bool isWhole = part.rows == rowsAtOnce && part.cols == stripCols;
            (isWhole ? multiplyStrip : multiplyEdge)(rows, strips + (index * depth), depth, part, mode,
                                                     scale);
        }
    }
}

void multiply(const Operand& left, const Operand& right, std::int64_t depth, MatrixView out, ProductMode mode,
              float scale)
{
    const Rect whole = Rect::whole({depth, out.cols});
    const Extent block = Extent{blockDepth, blockCols}.clippedTo(whole.extent());
    // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would be filled with zeros first.
    const auto strips =
        std::make_unique_for_overwrite<StripRow[]>(block.rows * ceilDiv(block.cols, stripCols));
    for (std::int64_t index = 0; index < whole.extent().inTiles(block).area(); ++index) {
        const Rect part = whole.piece(block, index);
        multiplyBlock(left, right, part, strips.get(), out, part.row == 0 ? mode : ProductMode::Add, scale);
    }
}

} // namespace
} // namespace quantloupe::HWY_NAMESPACE::product

HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace quantloupe {

void multiplyMatrices(Operand left, Operand right, MatrixView out, ProductMode mode, float scale)
{
    const std::int64_t depth = left.isTransposed ? left.view.rows : left.view.cols;
    QUANTLOUPE_ASSERT(depth > 0 && depth == (right.isTransposed ? right.view.cols : right.view.rows));
    QUANTLOUPE_ASSERT(out.rows == (left.isTransposed ? left.view.cols : left.view.rows));
    QUANTLOUPE_ASSERT(out.cols == (right.isTransposed ? right.view.rows : right.view.cols));
    static auto* const widest = QUANTLOUPE_WIDEST(product::multiply);
    if (out.rows > 0 && out.cols > 0)
        widest(left, right, depth, out, mode, scale);
}

} // namespace quantloupe

#endif
