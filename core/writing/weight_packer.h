#pragma once

// From a backend's codes and scales to the bytes of the arrays that an output layout asks for.

#include "core/base/output.h"
#include "core/scheduling/passes.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// As planPasses(), with panels whose packed codes start on a byte. `sharesRange` makes a scale that spans
/// the matrix come from Panel::outer, however small the matrix is. Throws a usage Error if no such panel
/// fits.
Pass planPackedPass(const TensorInfo& tensor, const Scheme& scheme, bool sharesRange);

/// What a backend made of a panel.
struct QuantizedPanel {
    Rect rect; ///< Of the view that has outputs as rows.
    Range outer;
    std::span<const TileScale> scales;
    std::span<const std::uint8_t> codes;
    std::span<const std::byte> blocks; ///< Of a block codec, which needs no scales or codes.
};

/// Writes one quantized weight, panel by panel.
class WeightPacker {
public:
    /// The arrays have their offsets in `file`. The scheme is fittedToRows().
    WeightPacker(const TensorInfo& tensor, const Scheme& scheme, std::vector<OutputArray> arrays,
                 const OutputFile& file);

    /// Before the first panel of each matrix, in order. Other threads are not writing.
    void beginMatrix(std::int64_t matrix);
    /// On any number of threads at once. `scratch` is the calling thread's.
    void write(const QuantizedPanel& panel, std::vector<std::uint8_t>& scratch);
    /// After the last panel of each matrix. Other threads are not writing.
    void endMatrix(std::int64_t matrix);

private:
    void writeCodes(const OutputArray& target, const QuantizedPanel& panel,
                    std::vector<std::uint8_t>& scratch) const;
    void writeBlocks(const OutputArray& target, const QuantizedPanel& panel,
                     std::vector<std::uint8_t>& scratch) const;
    void writeTiles(const OutputArray& target, const QuantizedPanel& panel,
                    std::vector<std::uint8_t>& scratch);
    void writeGlobalScale(const OutputArray& target, const QuantizedPanel& panel) const;
    void writeZeroPointWords(const OutputArray& target, std::int64_t matrix) const;

    const TensorInfo& m_tensor;
    const Recipe& m_recipe;
    Extent m_view;
    Extent m_tile;
    std::vector<OutputArray> m_arrays;
    const OutputFile& m_file;
    /// A word of zero points gathers rows of several panels, so those of the unfinished matrices wait here.
    std::map<std::int64_t, std::vector<std::uint8_t>> m_zeroPoints;
};

} // namespace quantloupe
