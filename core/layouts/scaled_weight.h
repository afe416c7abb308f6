#pragma once

// What the layouts share that keep a weight as rows of codes beside a grid of scales.

#include "core/layouts/assembly.h"
#include "core/layouts/readers.h"

#include <quantloupe/fp8_block_dequant.h>

namespace quantloupe {

/// Which elements share a scale. A side of `maxElements` spans the matrix.
struct ScaleTiling {
    ScaleSpan span;
    Extent tile;

    friend bool operator==(const ScaleTiling&, const ScaleTiling&) = default;
};

inline constexpr ScaleTiling tensorTiling{ScaleSpan::Tensor, {maxElements, maxElements}};
inline constexpr ScaleTiling channelTiling{ScaleSpan::Channel, {1, maxElements}};
inline constexpr ScaleTiling blockTiling{ScaleSpan::Block,
                                         {Fp8BlockDequant::blockSize, Fp8BlockDequant::blockSize}};
inline constexpr ScaleTiling mxTiling{ScaleSpan::Group, {1, 32}};
inline constexpr ScaleTiling nvfp4Tiling{ScaleSpan::Group, {1, 16}};

/// The shape of a scale with an entry for each tile.
Shape gridShape(const TensorInfo& weight, Extent tile);
/// Whether `scale` is that shape, or a form of it that cannot be taken for another: a scalar, a vector.
bool fitsTiles(const TensorInfo& weight, const Shape& scale, Extent tile);
/// Where no config says: a tensor, a channel, 128x128 blocks, or groups of a power of two.
std::vector<ScaleTiling> evidentTilings(const TensorInfo& weight, const Shape& scale);

/// The same bytes as `dtype` if the array is labelled U8, as writers do that lack the type.
StoredTensor bytesAs(StoredTensor array, DType dtype);
/// E8M0, or bytes that stand for it.
bool holdsExponents(const StoredTensor& scale);
/// As floatGrid(), but a single value serves every matrix of a stack.
GridReader tileValues(const StoredTensor& array, Extent grid);

/// One weight while its parts are gathered and checked. After the first misfit the other steps do nothing,
/// and it is listed as unreadable. Exactly one of the add functions ends it.
class ScaledWeight {
public:
    /// Takes `codes` and, unless it is null, `scale`.
    ScaledWeight(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale, Encoding encoding);

    TensorInfo& info() { return m_info; }
    const StoredTensor& codes() const { return m_codes; }
    const StoredTensor& scale() const { return m_scale; }
    bool isSound() const { return m_misfit.empty(); }
    Extent tile() const { return m_tile; }
    Extent grid() const { return m_info.storedExtent().inTiles(m_tile); }

    /// Takes the array `leaf` of the same module, if there is one.
    const StoredTensor* takeArray(std::string_view leaf);
    /// Where the logical weight has another name than its codes. Call it also after changing the rank.
    void rename(std::string name);
    void setCodeType(CodeType type);
    /// For parts that are labelled U8.
    void relabelCodes(DType dtype);
    void relabelScale(DType dtype);
    /// `cause` ends a sentence.
    void refuse(FindingCode code, std::string cause, Discrepancy sides = {});

    void expectCodes(DType dtype);
    /// Two E2M1 codes in each byte, so the last dimension doubles.
    void expectNibbles();
    /// Chooses the first tiling that the scale fits.
    void expectTiling(std::span<const ScaleTiling> tilings);
    void expectTiling(const ScaleTiling& tiling) { expectTiling({&tiling, 1}); }
    /// For a layout that checks the scale itself.
    void setTile(Extent tile) { m_tile = tile; }
    /// A reader of the scales, or an empty one after a misfit.
    GridReader scales() const;
    /// NVFP4's: each of `blockScales` is multiplied or divided by the part `leaf`.
    GridReader withTensorScale(GridReader blockScales, std::string_view leaf, bool divides);
    /// For codes that fill a byte each.
    Packing bytePacking(std::shared_ptr<const Codebook> codebook, GridReader scales) const;

    void addFp8();
    void addE2m1(GridReader scales, FieldOrder order = FieldOrder::LowFirst);
    void addMxfp4();
    void addMxfp8();
    void add(Packing packing);
    void addRefused();

private:
    Assembly& m_assembly;
    StoredTensor m_codes;
    StoredTensor m_scale;
    TensorInfo m_info;
    Extent m_tile{1, 1};
    std::optional<GlobalScale> m_global;
    FindingCode m_misfitCode = FindingCode::None;
    std::string m_misfit;
    Discrepancy m_sides;
};

} // namespace quantloupe
