#include "core/layouts/word_columns.h"

#include "core/layouts/readers.h"

#include <array>
#include <atomic>
#include <cstring>
#include <list>
#include <mutex>

namespace quantloupe {
namespace {

constexpr std::int64_t bandWords = std::int64_t{2} << 20;
constexpr std::int64_t keptBandWords = 3 * bandWords;
constexpr std::size_t keptBands = 256;

/// The memory of the last large band to go. Fresh pages would cost more than filling them does.
std::atomic<std::uint32_t*> spareBand;

bool isLargeBand(std::int64_t words)
{
    return words > bandWords / 2 && words <= bandWords;
}

using BandMemory = std::unique_ptr<std::uint32_t[], void (*)(std::uint32_t*)>;

BandMemory bandMemory(std::int64_t words)
{
    if (!isLargeBand(words))
        return {new std::uint32_t[words], [](std::uint32_t* memory) { delete[] memory; }};
    std::uint32_t* spare = spareBand.exchange(nullptr);
    return {spare != nullptr ? spare : new std::uint32_t[bandWords],
            [](std::uint32_t* memory) { delete[] spareBand.exchange(memory); }};
}

} // namespace

/// Threads reach a band together, so they share its loading, by strips of rows.
struct WordColumns::Band {
    static constexpr std::int64_t stripRows = 128;

    struct Strip {
        std::mutex loading;
        bool isLoaded = false;
    };

    Band(const WordColumns* columns, const Rect& part)
        : owner(columns), rect(part), words(bandMemory(part.area())), strips(ceilDiv(part.rows, stripRows))
    {
    }

    const WordColumns* owner;
    Rect rect;
    BandMemory words; ///< Column after column.
    std::vector<Strip> strips;
    std::atomic<bool> isLoaded = false;
};

namespace {

class BandCache {
public:
    /// The band may still have to be loaded.
    std::shared_ptr<WordColumns::Band> get(const WordColumns* owner, const Rect& rect)
    {
        const std::scoped_lock lock(m_mutex);
        const auto kept = std::ranges::find_if(
            m_bands, [&](const auto& band) { return band->owner == owner && band->rect == rect; });
        if (kept != m_bands.end()) {
            m_bands.splice(m_bands.begin(), m_bands, kept);
            return m_bands.front();
        }
        std::int64_t words = rect.area();
        std::size_t count = 1;
        m_bands.remove_if([&](const auto& band) {
            words += band->rect.area();
            return words > keptBandWords || ++count > keptBands;
        });
        return m_bands.emplace_front(std::make_shared<WordColumns::Band>(owner, rect));
    }

    void forget(const WordColumns* owner)
    {
        const std::scoped_lock lock(m_mutex);
        m_bands.remove_if([&](const auto& band) { return band->owner == owner; });
    }

private:
    std::mutex m_mutex;
    std::list<std::shared_ptr<WordColumns::Band>> m_bands; ///< The latest used comes first.
};

BandCache& bandCache()
{
    // Never destroyed, as a checkpoint in a static variable may outlive it.
    static auto* const cache = new BandCache;
    return *cache;
}

/// The words in a cache line.
constexpr std::int64_t lineWords = 16;

/// Through a copy, as rows that lie a power of two apart would evict each other from the cache.
void transposeSquare(const std::uint32_t* in, std::int64_t inStride, std::uint32_t* out,
                     std::int64_t outStride)
{
    std::array<std::array<std::uint32_t, lineWords>, lineWords> square;
    for (std::int64_t row = 0; row < lineWords; ++row)
        std::memcpy(&square[row], in + (row * inStride), sizeof square[row]);
    for (std::int64_t col = 0; col < lineWords; ++col) {
        for (std::int64_t row = 0; row < lineWords; ++row)
            out[(col * outStride) + row] = square[row][col];
    }
}

void readStrip(const StoredTensor& matrix, const Rect& band, std::int64_t firstRow, std::uint32_t* words)
{
    const std::int64_t endRow = std::min(firstRow + WordColumns::Band::stripRows, band.rows);
    std::vector<std::uint32_t> stored(std::min(lineWords, band.rows) * band.cols);
    for (std::int64_t top = firstRow; top < endRow; top += lineWords) {
        const std::int64_t rows = std::min(lineWords, band.rows - top);
        matrix.readRect({matrix.shape[0], matrix.shape[1]}, {0, band.row + top, band.col, rows, band.cols},
                        reinterpret_cast<std::byte*>(stored.data()));
        std::int64_t col = 0;
        for (; rows == lineWords && col + lineWords <= band.cols; col += lineWords)
            transposeSquare(&stored[col], band.cols, &words[(col * band.rows) + top], band.rows);
        for (; col < band.cols; ++col) {
            for (std::int64_t row = 0; row < rows; ++row)
                words[(col * band.rows) + top + row] = stored[(row * band.cols) + col];
        }
    }
}

void loadBand(const StoredTensor& matrix, WordColumns::Band& band)
{
    // First the strips that no other thread is on, and then a wait for those.
    for (const bool waits : {false, true}) {
        for (std::int64_t index = 0; index < std::ssize(band.strips); ++index) {
            WordColumns::Band::Strip& strip = band.strips[index];
            const auto lock =
                waits ? std::unique_lock(strip.loading) : std::unique_lock(strip.loading, std::try_to_lock);
            if (lock && !strip.isLoaded) {
                readStrip(matrix, band.rect, index * WordColumns::Band::stripRows, band.words.get());
                strip.isLoaded = true;
            }
        }
    }
    band.isLoaded = true;
}

} // namespace

WordColumns::WordColumns(StoredTensor matrix) : m_matrix(std::move(matrix)) {}

WordColumns::~WordColumns()
{
    bandCache().forget(this);
}

const std::uint32_t* WordColumns::Cursor::column(std::int64_t index)
{
    if (!m_band || index < m_band->rect.col || index >= m_band->rect.endCol()) {
        const StoredTensor& matrix = m_columns.m_matrix;
        const bool columnFits = matrix.shape[0] <= bandWords;
        const std::int64_t rows = columnFits ? matrix.shape[0] : m_count;
        const std::int64_t cols = std::max<std::int64_t>(bandWords / std::max<std::int64_t>(rows, 1), 1);
        const std::int64_t left = index / cols * cols;
        m_band.reset();
        const std::shared_ptr<Band> band = bandCache().get(
            &m_columns, {0, columnFits ? 0 : m_first, left, rows, std::min(cols, matrix.shape[1] - left)});
        if (!band->isLoaded)
            loadBand(matrix, *band);
        m_band = band;
    }
    const Rect& rect = m_band->rect;
    return m_band->words.get() + ((index - rect.col) * rect.rows) + (m_first - rect.row);
}

CodeReader fieldColumns(const StoredTensor& words, int bits, std::int64_t (*place)(std::int64_t row))
{
    return [columns = std::make_shared<WordColumns>(words), bits, place](const Rect& rect,
                                                                         std::uint8_t* out) {
        WordColumns::Cursor cursor(*columns, rect.col, rect.cols);
        const unsigned mask = (1U << bits) - 1;
        for (std::int64_t row = rect.row; row < rect.endRow(); ++row, out += rect.cols) {
            const std::int64_t bit = place(row) * bits;
            const auto shift = static_cast<int>(bit % 32);
            const std::uint32_t* column = cursor.column(bit / 32);
            std::transform(column, column + rect.cols, out,
                           [=](std::uint32_t word) { return (word >> shift) & mask; });
            if (shift + bits > 32) {
                column = cursor.column((bit / 32) + 1);
                std::transform(column, column + rect.cols, out, out, [=](std::uint32_t word, unsigned low) {
                    return (low | (word << (32 - shift))) & mask;
                });
            }
        }
    };
}

GridReader floatColumns(const StoredTensor& matrix)
{
    if (dtypeBits(matrix.dtype) != 16 || matrix.shape[1] % 2 != 0)
        return transposedGrid(floatGrid(matrix, {matrix.shape[0], matrix.shape[1]}));
    StoredTensor pairs = matrix;
    pairs.dtype = DType::U32;
    pairs.shape[1] /= 2;
    return [columns = std::make_shared<WordColumns>(pairs), dtype = matrix.dtype](const Rect& rect,
                                                                                  float* out) {
        WordColumns::Cursor cursor(*columns, rect.col, rect.cols);
        std::vector<std::uint16_t> halves(rect.area());
        auto next = halves.begin();
        for (std::int64_t row = rect.row; row < rect.endRow(); ++row) {
            const std::uint32_t* column = cursor.column(row / 2);
            next = std::transform(column, column + rect.cols, next,
                                  [shift = row % 2 * 16](std::uint32_t word) { return word >> shift; });
        }
        fastestCodec().widen(dtype, reinterpret_cast<const std::byte*>(halves.data()), halves.size(), out);
    };
}

} // namespace quantloupe
