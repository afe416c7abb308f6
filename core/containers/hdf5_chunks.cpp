#include "core/containers/hdf5_chunks.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"

#include <zlib.h>

#include <cstring>
#include <list>

namespace quantloupe {
namespace {

using ChunkBytes = std::vector<std::byte>;

constexpr std::uint64_t chunkCacheBytes = std::uint64_t{128} << 20;
constexpr std::size_t checksumBytes = 4;

bool inflateChunk(ChunkBytes& bytes, std::size_t limit)
{
    ChunkBytes out(limit);
    uLongf size = limit;
    if (uncompress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                   bytes.size()) != Z_OK)
        return false;
    out.resize(size);
    bytes = std::move(out);
    return true;
}

void unshuffleChunk(ChunkBytes& bytes, std::size_t width)
{
    ChunkBytes out = bytes; // Bytes after the last whole element stay.
    const std::size_t count = bytes.size() / width;
    for (std::size_t plane = 0; plane < width; ++plane) {
        const std::byte* from = bytes.data() + (plane * count);
        std::byte* to = out.data() + plane;
        for (std::size_t index = 0; index < count; ++index)
            to[index * width] = from[index];
    }
    bytes = std::move(out);
}

/// Fletcher's two sums of big-endian 16-bit words, modulo 65535.
bool stripChecksum(ChunkBytes& bytes)
{
    if (bytes.size() < checksumBytes)
        return false;
    std::uint32_t stored = 0;
    std::memcpy(&stored, &bytes[bytes.size() - checksumBytes], checksumBytes);
    bytes.resize(bytes.size() - checksumBytes);

    constexpr std::uint64_t modulus = 65535;
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    for (std::size_t at = 0; at < bytes.size(); at += 2) {
        low += std::to_integer<unsigned>(bytes[at]) << 8;
        low += at + 1 < bytes.size() ? std::to_integer<unsigned>(bytes[at + 1]) : 0;
        high += low;
        if (at % 65536 == 0) {
            low %= modulus;
            high %= modulus;
        }
    }
    return low % modulus == (stored & 0xFFFF) % modulus && high % modulus == (stored >> 16) % modulus;
}

/// The first thread to want a chunk fills it, while the others wait.
struct CachedChunk {
    std::mutex filling;
    ChunkBytes bytes;
};

/// Owns the chunks that were used last.
class ChunkCache {
public:
    struct Entry {
        std::shared_ptr<CachedChunk> chunk;
        std::uint64_t bytes = 0;
        std::pair<const void*, std::int64_t> key;
    };

    static std::shared_ptr<ChunkCache> shared()
    {
        static const auto cache = std::make_shared<ChunkCache>();
        return cache;
    }

    std::shared_ptr<CachedChunk> find(const void* array, std::int64_t index, std::uint64_t bytes,
                                      std::uint64_t capacity)
    {
        const std::scoped_lock lock(m_mutex);
        const auto [place, isNew] = m_places.try_emplace({array, index});
        if (!isNew) {
            m_recent.splice(m_recent.begin(), m_recent, place->second);
            return place->second->chunk;
        }
        constexpr std::uint64_t overhead = 256;
        m_recent.push_front({std::make_shared<CachedChunk>(), bytes + overhead, place->first});
        place->second = m_recent.begin();
        m_bytes += m_recent.front().bytes;
        while (m_bytes > capacity && m_recent.size() > 1)
            drop(m_places.find(m_recent.back().key));
        return m_recent.front().chunk;
    }

    void forget(const void* array)
    {
        const std::scoped_lock lock(m_mutex);
        for (auto place = m_places.lower_bound({array, 0});
             place != m_places.end() && place->first.first == array;)
            drop(place++);
    }

private:
    using Places = std::map<std::pair<const void*, std::int64_t>, std::list<Entry>::iterator>;

    void drop(Places::iterator place)
    {
        m_bytes -= place->second->bytes;
        m_recent.erase(place->second);
        m_places.erase(place);
    }

    std::mutex m_mutex;
    std::list<Entry> m_recent;
    Places m_places;
    std::uint64_t m_bytes = 0;
};

class ChunkedSource final : public ByteSource {
public:
    ChunkedSource(std::shared_ptr<const ByteSource> file, Hdf5Array array)
        : ByteSource(file->name(), byteCount(array.dtype, elementCount(array.shape))),
          m_file(std::move(file)), m_array(std::move(array)), m_width(dtypeBits(m_array.dtype) / 8),
          m_chunkBytes(m_width * elementCount(m_array.chunkShape))
    {
        if (m_array.shape.empty())
            m_array.shape = m_array.chunkShape = {1};
        for (const Hdf5Chunk& chunk : m_array.chunks)
            check(chunk);

        // Reading in order returns to each chunk of a band until it leaves the first axis that chunks span.
        std::uint64_t bandChunks = 1;
        bool isInside = false;
        for (std::size_t axis = 0; axis < m_array.shape.size(); ++axis) {
            bandChunks *= isInside ? ceilDiv(m_array.shape[axis], m_array.chunkShape[axis]) : 1;
            isInside = isInside || m_array.chunkShape[axis] > 1;
        }
        const std::uint64_t bandBytes = bandChunks * std::min(m_chunkBytes, maxHdf5BandBytes + 1);
        m_readsDirectly = m_array.filters.empty() && bandBytes > chunkCacheBytes / 4;
        if (!m_readsDirectly && bandBytes > maxHdf5BandBytes) {
            throw readObstacle("Cannot read \"{}\" in {}: a band of its {} chunks is past the limit of {}.",
                               excerpt(m_array.name), name(), shapeText(m_array.chunkShape),
                               bytesText(maxHdf5BandBytes));
        }
        m_capacity = std::max(chunkCacheBytes, 2 * bandBytes);
    }

    ~ChunkedSource() override { m_cache->forget(this); }

    std::vector<StoredRows> locate(std::uint64_t, std::uint64_t, std::uint64_t) const override
    {
        std::vector<StoredRows> places;
        for (const Hdf5Chunk& chunk : m_array.chunks) {
            if (chunk.bytes > 0 && m_array.filters.empty()) {
                std::ranges::copy(
                    m_file->locate(chunk.offset, chunk.bytes, m_width * m_array.chunkShape.back()),
                    std::back_inserter(places));
            }
        }
        return places;
    }

private:
    Error damage(const std::string& cause) const
    {
        return inputError("Cannot read \"{}\" in {}: {}.", excerpt(m_array.name), name(), cause);
    }

    void check(const Hdf5Chunk& chunk) const
    {
        if (chunk.bytes == 0)
            return;
        if (chunk.offset > m_file->size() || chunk.bytes > m_file->size() - chunk.offset)
            throw damage("a chunk lies past the end of the file");
        constexpr std::uint64_t bestDeflation = 1032;
        const bool fits = m_array.filters.empty() ? chunk.bytes == m_chunkBytes
                                                  : chunk.bytes * bestDeflation >= m_chunkBytes &&
                                                        chunk.bytes <= (2 * m_chunkBytes) + 1024;
        if (!fits) {
            throw damage(fmt::format("a chunk of {} cannot be stored in {}", countText(m_chunkBytes, "byte"),
                                     countText(chunk.bytes)));
        }
    }

    ChunkBytes unfiltered(const Hdf5Chunk& chunk) const
    {
        ChunkBytes bytes(chunk.bytes);
        m_file->read(chunk.offset, bytes);
        for (std::size_t index = m_array.filters.size(); index-- > 0;) {
            const Hdf5Filter filter = m_array.filters[index];
            if (index < 32 && (chunk.skippedFilters >> index & 1) != 0)
                continue;
            if (filter == Hdf5Filter::Shuffle)
                unshuffleChunk(bytes, m_width);
            if (filter == Hdf5Filter::Deflate && !inflateChunk(bytes, m_chunkBytes + checksumBytes))
                throw damage("a compressed chunk is damaged");
            if (filter == Hdf5Filter::Fletcher32 && !stripChecksum(bytes))
                throw damage("a chunk does not match its checksum");
        }
        if (bytes.size() != m_chunkBytes)
            throw damage("a chunk does not have the size of its shape");
        return bytes;
    }

    std::shared_ptr<const CachedChunk> load(std::int64_t index) const
    {
        const auto chunk = m_cache->find(this, index, m_chunkBytes, m_capacity);
        const std::scoped_lock lock(chunk->filling);
        if (chunk->bytes.empty())
            chunk->bytes = unfiltered(m_array.chunks[index]);
        return chunk;
    }

    /// The first chunk that a line along the last axis crosses, and which of that chunk's lines it is.
    std::pair<std::int64_t, std::int64_t> locateLine(std::int64_t line) const
    {
        std::int64_t chunk = 0;
        std::int64_t inner = 0;
        std::int64_t chunkStride = ceilDiv(m_array.shape.back(), m_array.chunkShape.back());
        std::int64_t innerStride = 1;
        for (std::size_t axis = m_array.shape.size() - 1; axis-- > 0; line /= m_array.shape[axis]) {
            const std::int64_t position = line % m_array.shape[axis];
            chunk += position / m_array.chunkShape[axis] * chunkStride;
            inner += position % m_array.chunkShape[axis] * innerStride;
            chunkStride *= ceilDiv(m_array.shape[axis], m_array.chunkShape[axis]);
            innerStride *= m_array.chunkShape[axis];
        }
        return {chunk, inner};
    }

    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const std::uint64_t lineBytes = m_width * m_array.shape.back();
        const std::uint64_t runBytes = m_width * m_array.chunkShape.back();
        // The last line's chunks, which the next is likely to cross too; they spare it the cache's lock.
        std::vector<std::pair<std::int64_t, std::shared_ptr<const CachedChunk>>> held;
        while (!out.empty()) {
            const auto [firstChunk, inner] = locateLine(static_cast<std::int64_t>(offset / lineBytes));
            std::size_t slot = 0;
            for (std::uint64_t at = offset % lineBytes; at < lineBytes && !out.empty(); ++slot) {
                const auto index = static_cast<std::int64_t>(firstChunk + (at / runBytes));
                const std::uint64_t from = (inner * runBytes) + (at % runBytes);
                const auto run = out.first(
                    std::min<std::uint64_t>({runBytes - (at % runBytes), lineBytes - at, out.size()}));
                if (slot == held.size())
                    held.emplace_back(-1, nullptr);
                if (m_array.chunks[index].bytes == 0) {
                    for (std::size_t place = 0; place < run.size(); ++place)
                        run[place] = m_array.bytes[(from + place) % m_width];
                } else if (m_readsDirectly) {
                    m_file->read(m_array.chunks[index].offset + from, run);
                } else {
                    if (held[slot].first != index)
                        held[slot] = {index, load(index)};
                    std::memcpy(run.data(), &held[slot].second->bytes[from], run.size());
                }
                at += run.size();
                offset += run.size();
                out = out.subspan(run.size());
            }
        }
    }

    std::shared_ptr<const ByteSource> m_file;
    Hdf5Array m_array;
    std::uint64_t m_width;
    std::uint64_t m_chunkBytes;
    std::shared_ptr<ChunkCache> m_cache = ChunkCache::shared();
    std::uint64_t m_capacity = 0;
    bool m_readsDirectly = false;
};

} // namespace

std::shared_ptr<const ByteSource> chunkedSource(std::shared_ptr<const ByteSource> file, Hdf5Array array)
{
    return std::make_shared<ChunkedSource>(std::move(file), std::move(array));
}

} // namespace quantloupe
