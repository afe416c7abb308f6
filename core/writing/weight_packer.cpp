#include "core/writing/weight_packer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"

#include <cstring>
#include <numeric>

namespace quantloupe {
namespace {

using Content = OutputArray::Content;

/// This many codes of any width fill whole bytes.
constexpr std::int64_t codesPerPack = 8;

/// The low `bits` of eight bytes, side by side.
std::uint64_t squeezed(std::uint64_t bytes, int bits)
{
    const auto halve = [](std::uint64_t fields, std::uint64_t lowOnes, int gap) {
        return (fields & lowOnes) | ((fields & ~lowOnes) >> gap);
    };
    bytes &= 0x0101010101010101U * ((1U << bits) - 1);
    bytes = halve(bytes, 0x00FF00FF00FF00FFU, 8 - bits);
    bytes = halve(bytes, 0x0000FFFF0000FFFFU, 2 * (8 - bits));
    return halve(bytes, 0x00000000FFFFFFFFU, 4 * (8 - bits));
}

/// Each code, with the bits of `flip` inverted, as a field of a stream that fills bytes from their low end.
/// The stream ends with zeros, and eight bytes after it may be overwritten with more.
void packFields(std::span<const std::uint8_t> codes, int bits, std::uint8_t flip, std::uint8_t* out)
{
    if (bits == 8) {
        std::ranges::transform(codes, out, [flip](std::uint8_t code) { return code ^ flip; });
        return;
    }
    const std::uint64_t flips = 0x0101010101010101U * flip;
    const auto pack = [&](std::size_t at, std::size_t count) {
        std::uint64_t bytes = flips;
        std::memcpy(&bytes, codes.data() + at, count);
        bytes = squeezed(bytes ^ flips, bits);
        std::memcpy(out, &bytes, sizeof bytes);
        out += bits;
    };
    const std::size_t rest = codes.size() % codesPerPack;
    for (std::size_t at = 0; at < codes.size() - rest; at += codesPerPack)
        pack(at, codesPerPack);
    if (rest > 0)
        pack(codes.size() - rest, rest);
}

/// What files take from the unsigned codes of `asym` to make them signed, and add to signed ones in words.
std::uint8_t middleCode(const Recipe& recipe)
{
    return 1U << (recipe.bits - 1);
}

/// `part` is a rectangle of bytes in an array of matrices of size `matrix`.
void writeByteRect(const OutputFile& file, const StoredTensor& array, Extent matrix, const Rect& part,
                   const std::uint8_t* bytes)
{
    const Extent run = part.cols == matrix.cols ? Extent{1, part.area()} : part.extent();
    const std::uint64_t first =
        array.offset + (part.matrix * matrix.area()) + (part.row * matrix.cols) + part.col;
    for (std::int64_t row = 0; row < run.rows; ++row)
        file.write(first + (row * matrix.cols), std::as_bytes(std::span(bytes + (row * run.cols), run.cols)));
}

template <typename Encode>
void encodeTiles(std::span<const TileScale> tiles, std::uint8_t* out, const Encode& encode)
{
    for (const TileScale& tile : tiles) {
        const auto value = encode(tile);
        std::memcpy(out, &value, sizeof value);
        out += sizeof value;
    }
}

/// The recipe has already rounded the scales to what `dtype` holds.
void encodeScales(std::span<const TileScale> tiles, DType dtype, std::uint8_t* out)
{
    if (dtype == DType::F32) {
        encodeTiles(tiles, out, [](const TileScale& tile) { return tile.scale; });
    } else if (dtype == DType::BF16) {
        encodeTiles(tiles, out, [](const TileScale& tile) { return encodeBf16(tile.scale); });
    } else if (dtype == DType::F16) {
        encodeTiles(tiles, out, [](const TileScale& tile) { return encodeF16(tile.scale); });
    } else { // E8M0, whatever the bytes are called.
        encodeTiles(tiles, out, [](const TileScale& tile) {
            return static_cast<std::uint8_t>(bitsOf(tile.scale) >> 23);
        });
    }
}

/// Q8_0 or Q4_0. A block is its scale in F16, and then its codes; Q4_0 has the second half in high nibbles.
std::span<const std::uint8_t> joinGgmlBlocks(const QuantizedPanel& panel, int bits,
                                             std::vector<std::uint8_t>& scratch)
{
    const std::size_t run = panel.codes.size() / panel.scales.size();
    const std::size_t codeBytes = run * bits / 8;
    const std::size_t bytes = panel.scales.size() * (sizeof(std::uint16_t) + codeBytes);
    scratch.resize(std::max(scratch.size(), bytes));
    std::uint8_t* out = scratch.data();
    const std::uint8_t* codes = panel.codes.data();
    for (const TileScale& tile : panel.scales) {
        encodeScales({&tile, 1}, DType::F16, out);
        out += sizeof(std::uint16_t);
        for (std::size_t at = 0; at < codeBytes; ++at)
            *out++ = bits == 8 ? codes[at] : codes[at] | (codes[codeBytes + at] << 4);
        codes += run;
    }
    return {scratch.data(), bytes};
}

} // namespace

Pass planPackedPass(const TensorInfo& tensor, const Scheme& scheme, bool sharesRange)
{
    Pass pass = std::move(planPasses(tensor, {&scheme, 1}).front());
    const Tiling& tiling = pass.tilings.front();
    if (sharesRange)
        scaleByGivenRange(pass);
    if (scheme.recipe.bits == 8 || scheme.blocks != nullptr)
        return pass;
    if (pass.panel.cols < pass.region.cols) {
        const std::int64_t step = std::lcm(tiling.tileIsOuter ? 1 : tiling.tile.cols, codesPerPack);
        pass.panel.cols = std::min(roundUp(pass.panel.cols, step), pass.region.cols);
    }
    const bool splitsByte = pass.region.cols < pass.matrix.cols && pass.region.cols % codesPerPack != 0;
    if (splitsByte || pass.panel.area() > maxPanelElements) {
        throw usageError("Cannot pack {} as {}: the width of tiles of {} must be a multiple of {}.",
                         tensor.name, scheme.text, countText(tiling.tile.area(), "weight"), codesPerPack);
    }
    return pass;
}

WeightPacker::WeightPacker(const TensorInfo& tensor, const Scheme& scheme, std::vector<OutputArray> arrays,
                           const OutputFile& file)
    : m_tensor(tensor), m_recipe(scheme.recipe), m_view(tensor.viewExtent()),
      m_tile(scheme.tile.clippedTo(m_view)), m_arrays(std::move(arrays)), m_file(file)
{
    for (const OutputArray& target : m_arrays) {
        if (target.content == Content::Constant)
            m_file.write(target.array.offset, target.constant);
    }
}

void WeightPacker::beginMatrix(std::int64_t matrix)
{
    if (std::ranges::count(m_arrays, Content::ZeroPointsInWords, &OutputArray::content) > 0)
        m_zeroPoints[matrix].resize(m_view.inTiles(m_tile).area());
}

void WeightPacker::write(const QuantizedPanel& panel, std::vector<std::uint8_t>& scratch)
{
    for (const OutputArray& target : m_arrays) {
        switch (target.content) {
        case Content::Codes:
        case Content::CodesInWords:
        case Content::CodesInNibbles:
            writeCodes(target, panel, scratch);
            break;
        case Content::Scales:
        case Content::ScalesOverGlobal:
        case Content::ZeroPoints:
        case Content::ZeroPointsInWords:
            // A tile that spans panels is left to the one at its corner.
            if (panel.rect.row % m_tile.rows == 0 && panel.rect.col % m_tile.cols == 0)
                writeTiles(target, panel, scratch);
            break;
        case Content::InverseGlobalScale:
            if (panel.rect.row == 0 && panel.rect.col == 0)
                writeGlobalScale(target, panel);
            break;
        case Content::Blocks:
            writeBlocks(target, panel, scratch);
            break;
        case Content::Constant:
            break;
        }
    }
}

void WeightPacker::endMatrix(std::int64_t matrix)
{
    for (const OutputArray& target : m_arrays) {
        if (target.content == Content::ZeroPointsInWords)
            writeZeroPointWords(target, matrix);
    }
    m_zeroPoints.erase(matrix);
}

void WeightPacker::writeCodes(const OutputArray& target, const QuantizedPanel& panel,
                              std::vector<std::uint8_t>& scratch) const
{
    const Rect& rect = panel.rect;
    const bool isUnsigned = m_recipe.rule == ScaleRule::Asymmetric;
    const std::uint8_t middle = middleCode(m_recipe);
    if (target.content == Content::Codes) {
        if (isUnsigned) {
            scratch.resize(std::max(scratch.size(), panel.codes.size()));
            std::ranges::transform(panel.codes, scratch.begin(),
                                   [middle](std::uint8_t code) { return code - middle; });
        }
        writeByteRect(m_file, target.array, m_view, rect, isUnsigned ? scratch.data() : panel.codes.data());
        return;
    }

    const int bits = m_recipe.bits;
    const bool inWords = target.content == Content::CodesInWords;
    const Extent stored{m_view.rows, roundUp(m_view.cols * bits, inWords ? 32 : 8) / 8};
    const std::int64_t left = rect.col * bits / 8;
    const std::int64_t right = rect.endCol() == m_view.cols ? stored.cols : rect.endCol() * bits / 8;
    const Rect part{rect.matrix, rect.row, left, rect.rows, right - left};
    const std::int64_t filled = ceilDiv(rect.cols * bits, 8);
    scratch.resize(std::max<std::size_t>(scratch.size(), part.area() + sizeof(std::uint64_t)));
    for (std::int64_t row = 0; row < rect.rows; ++row) {
        std::uint8_t* line = &scratch[row * part.cols];
        packFields(panel.codes.subspan(row * rect.cols, rect.cols), bits, inWords && !isUnsigned ? middle : 0,
                   line);
        std::fill(line + filled, line + part.cols, 0);
    }
    writeByteRect(m_file, target.array, stored, part, scratch.data());
}

void WeightPacker::writeBlocks(const OutputArray& target, const QuantizedPanel& panel,
                               std::vector<std::uint8_t>& scratch) const
{
    const std::span<const std::uint8_t> blocks =
        panel.blocks.empty()
            ? joinGgmlBlocks(panel, m_recipe.bits, scratch)
            : std::span(reinterpret_cast<const std::uint8_t*>(panel.blocks.data()), panel.blocks.size());
    // The panel starts and ends with a block, so bytes are in proportion to columns.
    const Rect& rect = panel.rect;
    const std::int64_t rowBytes = std::ssize(blocks) / rect.rows;
    writeByteRect(m_file, target.array, {m_view.rows, m_view.cols * rowBytes / rect.cols},
                  {rect.matrix, rect.row, rect.col * rowBytes / rect.cols, rect.rows, rowBytes},
                  blocks.data());
}

void WeightPacker::writeTiles(const OutputArray& target, const QuantizedPanel& panel,
                              std::vector<std::uint8_t>& scratch)
{
    const Extent grid = m_view.inTiles(m_tile);
    const Rect tiles = panel.rect.inTiles(m_tile);
    if (target.content == Content::ZeroPointsInWords) {
        std::vector<std::uint8_t>& waiting = m_zeroPoints.at(tiles.matrix);
        for (std::int64_t row = 0; row < tiles.rows; ++row) {
            encodeTiles(panel.scales.subspan(row * tiles.cols, tiles.cols),
                        &waiting[((tiles.row + row) * grid.cols) + tiles.col],
                        [](const TileScale& tile) { return static_cast<std::uint8_t>(tile.zero); });
        }
        return;
    }

    const auto size = static_cast<std::int64_t>(byteCount(target.array.dtype, 1));
    scratch.resize(std::max<std::size_t>(scratch.size(), tiles.area() * size));
    if (target.content == Content::Scales) {
        encodeScales(panel.scales, target.array.dtype, scratch.data());
    } else if (target.content == Content::ScalesOverGlobal) {
        const FloatSpec e4m3 = fp8Spec(DType::F8E4M3).value_or(FloatSpec{});
        const float global = nvfp4GlobalScale(panel.outer);
        encodeTiles(panel.scales, scratch.data(), [e4m3, global](const TileScale& tile) {
            return static_cast<std::uint8_t>(encodeMagnitude(e4m3, tile.scale / global));
        });
    } else {
        encodeTiles(panel.scales, scratch.data(), [middle = middleCode(m_recipe)](const TileScale& tile) {
            return static_cast<std::int8_t>(static_cast<int>(tile.zero) - middle);
        });
    }
    writeByteRect(m_file, target.array, {grid.rows, grid.cols * size}, tiles.inElements({1, size}),
                  scratch.data());
}

void WeightPacker::writeGlobalScale(const OutputArray& target, const QuantizedPanel& panel) const
{
    const float inverse = 1 / nvfp4GlobalScale(panel.outer);
    if (!isFinite(inverse)) {
        throw inputError("Cannot write {} as nvfp4: its largest value, {}, is too small for a global scale "
                         "in F32; --exclude keeps it as it is.",
                         m_tensor.name, panel.outer.amax());
    }
    m_file.write(target.array.offset + (panel.rect.matrix * sizeof inverse),
                 std::as_bytes(std::span(&inverse, 1)));
}

void WeightPacker::writeZeroPointWords(const OutputArray& target, std::int64_t matrix) const
{
    const std::vector<std::uint8_t>& zeros = m_zeroPoints.at(matrix);
    const Extent grid = m_view.inTiles(m_tile);
    const int bits = m_recipe.bits;
    std::vector<std::uint32_t> words(ceilDiv(grid.rows * bits, 32) * grid.cols);
    for (std::int64_t row = 0; row < grid.rows; ++row) {
        const std::uint8_t* line = &zeros[row * grid.cols];
        std::uint32_t* low = &words[row * bits / 32 * grid.cols];
        const std::int64_t shift = row * bits % 32;
        for (std::int64_t col = 0; col < grid.cols; ++col)
            low[col] |= std::uint32_t{line[col]} << shift;
        for (std::int64_t col = 0; shift + bits > 32 && col < grid.cols; ++col)
            low[grid.cols + col] |= std::uint32_t{line[col]} >> (32 - shift);
    }
    const auto bytes = std::as_bytes(std::span(words));
    m_file.write(target.array.offset + (matrix * bytes.size()), bytes);
}

} // namespace quantloupe
