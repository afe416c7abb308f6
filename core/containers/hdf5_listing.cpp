#include "core/containers/hdf5_listing.h"

#include "core/base/child_process.h"
#include "core/base/error.h"
#include "core/containers/hdf5_walk.h"

#include <utility>

namespace quantloupe {
namespace {

/// Names a listing's parts once, for both directions.
template <typename Wire>
void transferListing(Wire& wire, Hdf5Listing& listing)
{
    wire.value(listing.hasLayerNames);
    wire.value(listing.savedFormat);
    wire.count(listing.arrays);
    for (Hdf5Array& array : listing.arrays) {
        wire.list(array.name);
        wire.value(array.dtype);
        wire.value(array.isBigEndian);
        wire.list(array.shape);
        wire.value(array.storage);
        wire.value(array.offset);
        wire.list(array.bytes);
        wire.list(array.chunkShape);
        wire.list(array.chunks);
        wire.list(array.filters);
    }
    std::vector<std::pair<std::string, std::string>> texts(listing.metadata.begin(), listing.metadata.end());
    wire.count(texts);
    for (auto& [key, text] : texts) {
        wire.list(key);
        wire.list(text);
    }
    listing.metadata = {texts.begin(), texts.end()};
}

struct ListingWriter {
    std::string bytes;

    void value(const auto& item) { bytes.append(reinterpret_cast<const char*>(&item), sizeof item); }
    void count(const auto& items) { value(items.size()); }
    void list(const auto& items)
    {
        count(items);
        bytes.append(reinterpret_cast<const char*>(items.data()), std::span(items).size_bytes());
    }
};

struct ListingReader {
    std::shared_ptr<const ByteSource> source;
    std::uint64_t at = 0;

    void fill(std::span<std::byte> out) { source->read(std::exchange(at, at + out.size()), out); }
    void value(auto& item) { fill(std::as_writable_bytes(std::span(&item, 1))); }
    void count(auto& items)
    {
        std::size_t size = 0;
        value(size);
        items.resize(size);
    }
    void list(auto& items)
    {
        count(items);
        fill(std::as_writable_bytes(std::span(items)));
    }
};

std::string serializedListing(const ByteSource& file, const std::function<void()>& step)
{
    Hdf5Listing listing = walkHdf5(file, step);
    ListingWriter writer;
    transferListing(writer, listing);
    return std::move(writer.bytes);
}

} // namespace

Hdf5Listing listHdf5(const ByteSource& file)
{
    // One step may have to inflate the whole file, if that is in an archive.
    constexpr std::uint64_t bytesPerMillisecond = 50'000;
    const ChildLimits limits{(std::uint64_t{128} << 20) + std::min(4 * file.size(), std::uint64_t{8} << 30),
                             std::chrono::milliseconds(500 + (file.size() / bytesPerMillisecond))};
    const std::scoped_lock lock(hdf5Mutex());
    const std::optional<std::string> reply = runInChild<serializedListing>(file, limits);
    if (!reply)
        throw inputError("{} is damaged: the HDF5 library crashes or hangs on its headers.", file.name());

    Hdf5Listing listing;
    ListingReader reader{memoryView(file.name(), std::as_bytes(std::span(*reply)))};
    transferListing(reader, listing);
    return listing;
}

std::mutex& hdf5Mutex()
{
    static std::mutex mutex;
    return mutex;
}

} // namespace quantloupe
