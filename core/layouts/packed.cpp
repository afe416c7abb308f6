#include "core/layouts/packed.h"

#include "core/compute/unpack_kernels.h"
#include "core/formats/number_format.h"

#include <quantloupe/error.h>

#include <map>

namespace quantloupe {
namespace {

/// A model has many weights and few codebooks. Each kind of `Value` has a cache of its own.
template <typename Value>
std::shared_ptr<const Codebook> sharedCodebook(const std::string& name, const Value& valueOf)
{
    static std::mutex mutex;
    static std::map<std::string, std::shared_ptr<const Codebook>> made;
    const std::scoped_lock lock(mutex);
    auto& shared = made[name];
    if (!shared) {
        Codebook codebook{};
        for (int code = 0; code < std::ssize(codebook); ++code)
            codebook[code] = static_cast<float>(valueOf(code));
        shared = std::make_shared<Codebook>(codebook);
    }
    return shared;
}

/// values[i] += sign * terms[(skipped + i) / run]
void addRuns(float* values, std::int64_t count, const float* terms, float sign, std::int64_t run,
             std::int64_t skipped)
{
    for (std::int64_t i = 0, runEnd = run - skipped; i < count; runEnd += run) {
        const float term = sign * *terms++;
        for (const std::int64_t end = std::min(runEnd, count); i < end; ++i)
            values[i] += term;
    }
}

std::optional<float> startOfCounting(const Codebook& codebook)
{
    for (int code = 0; code < std::ssize(codebook); ++code) {
        if (codebook[code] != codebook[0] + static_cast<float>(code))
            return std::nullopt;
    }
    return codebook[0];
}

/// Unlike lookUp(), this becomes vector code.
void countFrom(float first, const std::uint8_t* __restrict codes, std::int64_t count, float* __restrict out)
{
    for (std::int64_t i = 0; i < count; ++i)
        out[i] = first + static_cast<float>(codes[i]);
}

void lookUp(const Codebook& codebook, const std::uint8_t* __restrict codes, std::int64_t count,
            float* __restrict out)
{
    for (std::int64_t i = 0; i < count; ++i)
        out[i] = codebook[codes[i]];
}

void applyGain(float gain, std::int64_t count, float* values)
{
    if (gain != 1)
        std::transform(values, values + count, values, [gain](float value) { return value * gain; });
}

bool areGroupsInOrder(const Packing& packing, std::int64_t cols)
{
    std::vector<std::int32_t> groups(std::min<std::int64_t>(cols, 1 << 16));
    try {
        for (std::int64_t first = 0; first < cols; first += std::ssize(groups)) {
            const std::int64_t count = std::min<std::int64_t>(std::ssize(groups), cols - first);
            packing.groups(first, count, groups.data());
            for (std::int64_t i = 0; i < count; ++i) {
                if (groups[i] != (first + i) / packing.tile.cols)
                    return false;
            }
        }
    } catch (const Error&) {
        return false; // So tile() never throws; reading values or scales meets the same fault, and says so.
    }
    return true;
}

} // namespace

std::shared_ptr<const Codebook> unsignedCodebook(int offset)
{
    return sharedCodebook(std::to_string(offset), [=](int code) { return code - offset; });
}

std::shared_ptr<const Codebook> signedCodebook(int bits)
{
    return sharedCodebook(std::to_string(bits),
                          [=](int code) { return code - (code >> (bits - 1) << bits); });
}

std::shared_ptr<const Codebook> floatCodebook(std::string_view format)
{
    const FloatSpec spec = findNumberFormat(format)->floating.value();
    return sharedCodebook(std::string(format), [=](int code) { return decodeFloat(spec, code); });
}

/// The scales, zero points and biases that a rectangle needs, and where each of its rows finds them.
class PackedTensor::Grids {
public:
    Grids(const PackedTensor& tensor, const Rect& rect)
        : m_packing(tensor.m_packing), m_codeValues(tensor.codeValues()), m_matrix(tensor.m_matrix),
          m_rect(rect), m_tiles(rect.inTiles(m_packing.tile))
    {
        const Packing& packing = m_packing;
        if (packing.flattened) {
            const std::int64_t length = ((rect.rows - 1) * m_matrix.cols) + rect.cols;
            m_tiles = Rect{rect.matrix, 0, flatStart(0), 1, length}.inTiles(packing.tile);
        } else if (tensor.isScattered()) {
            m_tiles.col = 0;
            m_tiles.cols = ceilDiv(m_matrix.cols, packing.tile.cols);
            m_groups.resize(rect.cols);
            packing.groups(rect.col, rect.cols, m_groups.data());
        }
        m_zeros = read(packing.zeros);
        m_scales = read(packing.scales);
        m_biases = read(packing.biases);
        if (!m_zeros.empty() && m_biases.empty() && packing.gain == 1 &&
            tableSize() <= std::min<std::int64_t>(std::ssize(m_groups), ScatteredCodes::largestTable)) {
            m_tableStarts.resize(rect.cols);
            std::ranges::transform(m_groups, m_tableStarts.begin(),
                                   [bits = packing.codeBits](std::int32_t group) { return group << bits; });
        }
    }

    /// Whether applyToCounts() will do.
    bool areRuns() const { return m_groups.empty() && m_packing.gain == 1; }

    /// As countFrom() and then apply(), in one pass.
    void applyToCounts(std::int64_t row, float first, const std::uint8_t* codes, float* out) const
    {
        const auto ofRow = [&](const std::vector<float>& grid) {
            return grid.empty() ? nullptr : &grid[firstTile(row)];
        };
        decodeCodeRuns({codes, m_rect.cols, m_packing.tile.cols, skipped(row), first, ofRow(m_scales),
                        ofRow(m_zeros), ofRow(m_biases)},
                       out);
    }

    /// Whether applyByTable() will do, and pays.
    bool suitsTable() const { return !m_tableStarts.empty(); }

    void applyByTable(std::int64_t row, const std::uint8_t* codes, std::vector<float>& table,
                      float* out) const
    {
        table.resize(tableSize());
        const std::int64_t tile = firstTile(row);
        decodeScatteredCodes({codes, m_tableStarts, m_codeValues, &m_scales[tile], &m_zeros[tile]}, table,
                             out);
    }

    /// Turns a row's code values into weights.
    void apply(std::int64_t row, float* values, const HostCodec& codec) const
    {
        if (!m_groups.empty() && !m_zeros.empty() && m_packing.gain == 1) {
            // In one pass, since fetching each column's group is most of the work.
            const float* zeros = &m_zeros[firstTile(row)];
            const float* scales = &m_scales[firstTile(row)];
            std::transform(
                m_groups.begin(), m_groups.end(), values, values,
                [=](std::int32_t group, float value) { return (value - zeros[group]) * scales[group]; });
        } else {
            add(m_zeros, -1, row, values);
            scale(row, values, codec);
        }
        add(m_biases, 1, row, values);
    }

    void scale(std::int64_t row, float* values, const HostCodec& codec) const
    {
        const float* scales = &m_scales[firstTile(row)];
        if (m_groups.empty())
            codec.scaleRuns(values, m_rect.cols, scales, m_packing.tile.cols, skipped(row));
        for (std::size_t col = 0; col < m_groups.size(); ++col)
            values[col] *= scales[m_groups[col]];
        applyGain(m_packing.gain, m_rect.cols, values);
    }

    /// Adds each element's zero point and bias.
    void addOffsets(std::int64_t row, float* values) const
    {
        add(m_zeros, 1, row, values);
        add(m_biases, 1, row, values);
    }

private:
    std::int64_t tableSize() const { return m_tiles.cols << m_packing.codeBits; }

    std::vector<float> read(const GridReader& reader) const
    {
        std::vector<float> grid(reader ? m_tiles.area() : 0);
        if (reader)
            reader(m_tiles, grid.data());
        return grid;
    }

    void add(const std::vector<float>& grid, float sign, std::int64_t row, float* values) const
    {
        if (grid.empty())
            return;
        const float* terms = &grid[firstTile(row)];
        if (m_groups.empty())
            addRuns(values, m_rect.cols, terms, sign, m_packing.tile.cols, skipped(row));
        for (std::size_t col = 0; col < m_groups.size(); ++col)
            values[col] += sign * terms[m_groups[col]];
    }

    std::int64_t flatStart(std::int64_t row) const
    {
        return ((m_rect.row + row) * m_matrix.cols) + m_rect.col;
    }

    std::int64_t firstTile(std::int64_t row) const
    {
        if (m_packing.flattened)
            return (flatStart(row) / m_packing.tile.cols) - m_tiles.col;
        return (((m_rect.row + row) / m_packing.tile.rows) - m_tiles.row) * m_tiles.cols;
    }

    std::int64_t skipped(std::int64_t row) const
    {
        return (m_packing.flattened ? flatStart(row) : m_rect.col) % m_packing.tile.cols;
    }

    const Packing& m_packing;
    std::span<const float> m_codeValues;
    Extent m_matrix;
    Rect m_rect;
    Rect m_tiles;
    std::vector<std::int32_t> m_groups;
    std::vector<std::uint16_t> m_tableStarts;
    std::vector<float> m_zeros;
    std::vector<float> m_scales;
    std::vector<float> m_biases;
};

PackedTensor::PackedTensor(TensorInfo info, Packing packing)
    : Tensor(std::move(info)), m_packing(std::move(packing)), m_matrix(this->info().storedExtent()),
      m_firstValue(startOfCounting(*m_packing.codebook))
{
}

bool PackedTensor::isScattered() const
{
    if (m_packing.groups)
        std::call_once(m_groupsChecked, [&] { m_isScattered = !areGroupsInOrder(m_packing, m_matrix.cols); });
    return m_isScattered;
}

/// Tiles that run on are read from a rectangle's first element to its last, with all that lies between.
bool PackedTensor::wastesScales(const Rect& rect) const
{
    return m_packing.flattened && rect.rows > 1 && rect.cols < m_matrix.cols / 2;
}

void PackedTensor::decode(const Rect& rect, float* out, DecodeContext& context) const
{
    if (rect.area() == 0)
        return;
    if (wastesScales(rect)) {
        for (std::int64_t row = 0; row < rect.rows; ++row)
            decode(rect.piece({1, rect.cols}, row), out + (row * rect.cols), context);
        return;
    }
    const Grids grids(*this, rect);
    context.bytes.resize(rect.area());
    auto* codes = reinterpret_cast<std::uint8_t*>(context.bytes.data());
    m_packing.codes(rect, codes);

    for (std::int64_t row = 0; row < rect.rows; ++row, codes += rect.cols, out += rect.cols) {
        if (m_firstValue && grids.areRuns()) {
            grids.applyToCounts(row, *m_firstValue, codes, out);
            continue;
        }
        if (grids.suitsTable()) {
            grids.applyByTable(row, codes, context.floats, out);
            continue;
        }
        if (m_firstValue)
            countFrom(*m_firstValue, codes, rect.cols, out);
        else
            lookUp(*m_packing.codebook, codes, rect.cols, out);
        grids.apply(row, out, *context.codec);
    }
}

void PackedTensor::readScales(const Rect& tiles, float* out) const
{
    if (tiles.area() == 0)
        return;
    if (hasGrid()) {
        m_packing.scales(tiles, out);
        applyGain(m_packing.gain, tiles.area(), out);
    } else if (wastesScales(tiles)) {
        for (std::int64_t row = 0; row < tiles.rows; ++row)
            readScales(tiles.piece({1, tiles.cols}, row), out + (row * tiles.cols));
    } else {
        const Grids grids(*this, tiles);
        std::fill_n(out, tiles.area(), 1.0F);
        for (std::int64_t row = 0; row < tiles.rows; ++row)
            grids.scale(row, out + (row * tiles.cols), fastestCodec());
    }
}

std::span<const float> PackedTensor::codeValues() const
{
    return std::span(*m_packing.codebook).first(std::size_t{1} << m_packing.codeBits);
}

bool PackedTensor::readZeroPoints(const Rect& tiles, float* out) const
{
    const GridReader& offsets = m_packing.zeros ? m_packing.zeros : m_packing.biases;
    if (!offsets || tiles.area() == 0)
        return static_cast<bool>(offsets);
    if (hasGrid()) {
        offsets(tiles, out);
    } else {
        const Grids grids(*this, tiles);
        std::fill_n(out, tiles.area(), 0.0F);
        for (std::int64_t row = 0; row < tiles.rows; ++row)
            grids.addOffsets(row, out + (row * tiles.cols));
    }
    if (!m_packing.zeros) {
        std::vector<float> scales(tiles.area());
        readScales(tiles, scales.data());
        std::transform(out, out + tiles.area(), scales.begin(), out, zeroPointOf);
    }
    return true;
}

} // namespace quantloupe
