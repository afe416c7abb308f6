#pragma once

#include "core/checks/values/tensor_scan.h"
#include "core/compute/scan_kernels.h"
#include "core/scheduling/scheduler.h"

namespace quantloupe {

class PackedTensor;

/// One thread's.
struct ScanTools {
    const ScanKernels& kernels;
    Worker& worker;
    DecodeContext& decoding;
};

/// Reads the pieces of one tensor, in the way that is quickest for its layout. Called from many threads.
class Scanner {
public:
    /// What is read at once, to be looked at while it is in the second-level cache. No piece has more
    /// columns.
    static constexpr std::int64_t stripBytes = std::int64_t{1} << 18;

    virtual ~Scanner() = default;

    /// A piece is whole tiles, or a part of one. It is whole rows or a part of one row, if a tile is.
    virtual Extent tile() const = 0;
    /// Throws Error if the piece cannot be read.
    virtual void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const = 0;
    /// Called when `scan` has merged the last part of a tile.
    virtual void endTile(const Rect& /*piece*/, TensorScan& /*scan*/) const {}
};

/// Null for a tensor that is empty, or whose bytes cannot be understood.
std::unique_ptr<const Scanner> scannerFor(const Tensor& tensor);

std::unique_ptr<const Scanner> plainScanner(const Tensor& tensor);
/// For FP8, with scales or without, and symmetric INT8.
std::unique_ptr<const Scanner> byteCodeScanner(const Tensor& tensor, DType codeType);
std::unique_ptr<const Scanner> packedScanner(const PackedTensor& tensor);
std::unique_ptr<const Scanner> ggufScanner(const Tensor& tensor, const StoredTensor& blocks);

/// Calls `visit` for each strip of whole rows of `piece`, where an element takes `elementBytes`.
template <typename Visit>
void forEachStrip(const Rect& piece, std::int64_t elementBytes, const Visit& visit)
{
    const std::int64_t rows = std::max<std::int64_t>(Scanner::stripBytes / (piece.cols * elementBytes), 1);
    for (std::int64_t index = 0; index * rows < piece.rows; ++index)
        visit(piece.piece({rows, piece.cols}, index));
}

/// Notes element `offset` of `strip`, whose value is NaN or infinite.
void addNonfiniteElement(const Rect& strip, std::int64_t offset, float value, TensorScan& found);
/// Decodes only as far as the first value that is not 0.
bool decodesToAnyValue(const Tensor& tensor, const Rect& piece, DecodeContext& decoding);
bool areAllFinite(std::span<const float> values, const ScanKernels& kernels);
/// Counts those that are finite and not 0.
void takeCensus(std::span<const float> scales, float absurd, ScaleCensus& census);

} // namespace quantloupe
