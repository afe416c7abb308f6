#include "core/layouts/scaled_weight.h"

#include "core/formats/dtype_traits.h"
#include "core/layouts/scaled_fp8.h"

#include <fmt/core.h>

#include <bit>

namespace quantloupe {
namespace {

bool isScaleType(DType dtype)
{
    return isFloat(dtype) && canWiden(dtype);
}

bool isOneForEach(const Shape& scale, std::int64_t count)
{
    return !scale.empty() && scale.front() == count && elementCount(scale) == count;
}

std::string tilingText(const ScaleTiling& tiling)
{
    if (std::max(tiling.tile.rows, tiling.tile.cols) == maxElements)
        return fmt::format("scaled by {}", spanName(tiling.span));
    if (tiling.tile.rows == 1)
        return fmt::format("in groups of {}", tiling.tile.cols);
    return fmt::format("in blocks of {}x{}", tiling.tile.rows, tiling.tile.cols);
}

} // namespace

Shape gridShape(const TensorInfo& weight, Extent tile)
{
    const Extent matrix = weight.storedExtent();
    const Extent grid = matrix.inTiles(tile);
    if (weight.shape == Shape{weight.matrices(), matrix.rows, matrix.cols})
        return {weight.matrices(), grid.rows, grid.cols};
    return {grid.rows, grid.cols};
}

bool fitsTiles(const TensorInfo& weight, const Shape& scale, Extent tile)
{
    if (tile == blockTiling.tile && Fp8BlockDequant::isBlockScale({.shape = weight.shape}, {.shape = scale}))
        return true;
    const Extent grid = weight.storedExtent().inTiles(tile);
    if (grid.area() <= 1 && Fp8BlockDequant::isTensorScale({.shape = scale}))
        return true;
    if (grid.area() == 1 || (tile == channelTiling.tile && weight.matrices() == 1)) {
        if (isOneForEach(scale, weight.matrices() * grid.rows))
            return true;
    }
    // Groups along the last of any number of dimensions.
    if (tile.rows == 1 && weight.shape.size() > 2 && weight.shape.back() % tile.cols == 0) {
        Shape grouped = weight.shape;
        grouped.back() /= tile.cols;
        if (scale == grouped)
            return true;
    }
    return scale == gridShape(weight, tile);
}

std::vector<ScaleTiling> evidentTilings(const TensorInfo& weight, const Shape& scale)
{
    std::vector<ScaleTiling> tilings{tensorTiling, channelTiling, blockTiling};
    const std::int64_t cols = weight.storedExtent().cols;
    if (scale.size() >= 2 && scale.back() > 0 && cols % scale.back() == 0) {
        const std::int64_t group = cols / scale.back();
        if (group > 1 && std::has_single_bit(static_cast<std::uint64_t>(group)))
            tilings.push_back({ScaleSpan::Group, {1, group}});
    }
    return tilings;
}

StoredTensor bytesAs(StoredTensor array, DType dtype)
{
    if (array.dtype == DType::U8)
        array.dtype = dtype;
    return array;
}

bool holdsExponents(const StoredTensor& scale)
{
    return scale.dtype == DType::F8E8M0 || scale.dtype == DType::U8;
}

GridReader tileValues(const StoredTensor& array, Extent grid)
{
    GridReader values = floatGrid(array, grid);
    if (elementCount(array.shape) != 1)
        return values;
    return [values = std::move(values)](const Rect&, float* out) { values({0, 0, 0, 1, 1}, out); };
}

ScaledWeight::ScaledWeight(Assembly& assembly, const StoredTensor& codes, const StoredTensor* scale,
                           Encoding encoding)
    : m_assembly(assembly), m_codes(codes), m_info(assembly.describe(codes))
{
    assembly.take(codes);
    m_info.setEncoding(encoding);
    m_info.quantized = true;
    if (scale != nullptr) {
        assembly.take(*scale);
        m_scale = *scale;
        m_info.storedBytes += scale->bytes();
    } else {
        refuse(FindingCode::MissingScale, "it holds codes, and its scale is missing", {"a scale", "none"});
    }
    // Without this factor the values would be those of another layer than the model computes.
    if (takeArray("pre_quant_scale") != nullptr)
        refuse(FindingCode::UnknownLayout, "its inputs are rescaled by a pre_quant_scale (AWQ, SmoothQuant)");
}

const StoredTensor* ScaledWeight::takeArray(std::string_view leaf)
{
    const StoredTensor* part = m_assembly.find(modulePrefix(m_codes.name).append(leaf));
    if (part != nullptr) {
        m_assembly.take(*part);
        m_info.storedBytes += part->bytes();
    }
    return part;
}

void ScaledWeight::rename(std::string name)
{
    m_info.name = std::move(name);
    m_assembly.classify(m_info);
}

void ScaledWeight::setCodeType(CodeType type)
{
    m_info.setEncoding({m_info.encoding.convention, type, m_info.encoding.span});
}

void ScaledWeight::relabelCodes(DType dtype)
{
    m_codes = bytesAs(m_codes, dtype);
    m_info.dtype = dtypeName(m_codes.dtype);
}

void ScaledWeight::relabelScale(DType dtype)
{
    m_scale = bytesAs(m_scale, dtype);
}

void ScaledWeight::refuse(FindingCode code, std::string cause, Discrepancy sides)
{
    if (isSound()) {
        m_misfitCode = code;
        m_misfit = std::move(cause);
        m_sides = std::move(sides);
    }
}

void ScaledWeight::expectCodes(DType dtype)
{
    if (m_codes.dtype != dtype) {
        refuse(FindingCode::OrphanScale,
               fmt::format("it is {} and not {}, yet it has a scale", dtypeName(m_codes.dtype),
                           dtypeName(dtype)),
               {std::string(dtypeName(dtype)), std::string(dtypeName(m_codes.dtype))});
    }
}

void ScaledWeight::expectNibbles()
{
    const bool isBytes = m_codes.dtype == DType::U8 || m_codes.dtype == DType::I8;
    if ((!isBytes && m_codes.dtype != DType::F4) || m_info.shape.size() < 2 || m_info.elements() == 0 ||
        m_info.elements() > maxElements / 2 || (!isBytes && m_info.shape.back() % 2 != 0)) {
        refuse(FindingCode::CodesShape, fmt::format("its codes are {} {}, and not rows of bytes",
                                                    dtypeName(m_codes.dtype), shapeText(m_codes.shape)));
        return;
    }
    m_info.shape.back() *= isBytes ? 2 : 1;
    m_info.dtype = dtypeName(DType::F4);
}

void ScaledWeight::expectTiling(std::span<const ScaleTiling> tilings)
{
    const auto fits = [&](const ScaleTiling& tiling) {
        return fitsTiles(m_info, m_scale.shape, tiling.tile);
    };
    const auto found = std::ranges::find_if(tilings, fits);
    const ScaleTiling& tiling = found != tilings.end() ? *found : tilings.back();
    if (!isScaleType(m_scale.dtype))
        refuse(FindingCode::ScaleType,
               fmt::format("its scale is {}, and not a float", dtypeName(m_scale.dtype)),
               {"a float", std::string(dtypeName(m_scale.dtype))});
    if (found == tilings.end()) {
        refuse(FindingCode::ScaleShape,
               fmt::format("its scale is {}, but a weight of {} {} needs {}", shapeText(m_scale.shape),
                           shapeText(m_info.shape), tilingText(tiling),
                           shapeText(gridShape(m_info, tiling.tile))),
               {shapeText(gridShape(m_info, tiling.tile)), shapeText(m_scale.shape)});
    }
    const auto spanned = [](std::int64_t side, std::int64_t whole) {
        return side == maxElements ? std::max<std::int64_t>(whole, 1) : side;
    };
    const Extent matrix = m_info.storedExtent();
    m_tile = {spanned(tiling.tile.rows, matrix.rows), spanned(tiling.tile.cols, matrix.cols)};
    m_info.setEncoding({m_info.encoding.convention, m_info.encoding.codes, tiling.span});
}

GridReader ScaledWeight::scales() const
{
    return isSound() ? tileValues(m_scale, grid()) : GridReader();
}

GridReader ScaledWeight::withTensorScale(GridReader blockScales, std::string_view leaf, bool divides)
{
    const StoredTensor* part = takeArray(leaf);
    if (part == nullptr) {
        refuse(FindingCode::MissingScale, fmt::format("its {} is missing", leaf),
               {std::string(leaf), "none"});
        return {};
    }
    if (!isScaleType(part->dtype) || !fitsTiles(m_info, part->shape, tensorTiling.tile)) {
        refuse(FindingCode::ScaleShape,
               fmt::format("its {} is {} {}, but a weight of {} needs one float", leaf,
                           dtypeName(part->dtype), shapeText(part->shape), shapeText(m_info.shape)),
               {"one float", fmt::format("{} {}", dtypeName(part->dtype), shapeText(part->shape))});
    }
    m_global = {std::string(leaf), tileValues(*part, {1, 1}), divides, blockScales};
    return [blockScales = std::move(blockScales), tensorScale = m_global->factors, divides](const Rect& tiles,
                                                                                            float* out) {
        float factor = 0;
        tensorScale({tiles.matrix, 0, 0, 1, 1}, &factor);
        blockScales(tiles, out);
        for (float& scale : std::span(out, tiles.area()))
            scale = divides ? scale / factor : scale * factor;
    };
}

Packing ScaledWeight::bytePacking(std::shared_ptr<const Codebook> codebook, GridReader scales) const
{
    const Extent matrix = m_info.storedExtent();
    return {.codes = bitRows(m_codes, matrix.rows, matrix.cols, 8),
            .codeBits = 8,
            .codebook = std::move(codebook),
            .tile = m_tile,
            .scales = std::move(scales)};
}

void ScaledWeight::addFp8()
{
    if (isSound())
        m_assembly.add(std::make_shared<ScaledFp8Tensor>(m_info, m_codes, m_scale, m_tile));
    else
        addRefused();
}

void ScaledWeight::addE2m1(GridReader scales, FieldOrder order)
{
    const Extent matrix = m_info.storedExtent();
    add({.codes = bitRows(m_codes, matrix.rows, matrix.cols / 2, 4, order),
         .codebook = floatCodebook("e2m1"),
         .scales = std::move(scales)});
}

void ScaledWeight::addMxfp4()
{
    expectNibbles();
    relabelScale(DType::F8E8M0);
    expectTiling(mxTiling);
    addE2m1(scales());
}

void ScaledWeight::addMxfp8()
{
    relabelScale(DType::F8E8M0);
    expectTiling(mxTiling);
    addFp8();
}

void ScaledWeight::add(Packing packing)
{
    packing.tile = m_tile;
    packing.global = m_global;
    if (isSound())
        m_assembly.add(std::make_shared<PackedTensor>(m_info, std::move(packing)));
    else
        addRefused();
}

void ScaledWeight::addRefused()
{
    m_assembly.addUnreadable(m_info, m_misfitCode, m_misfit, m_sides);
}

} // namespace quantloupe
