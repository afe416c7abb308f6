#pragma once

// What the HDF5 library finds in a file: each array, and where its bytes are.

#include "core/containers/container.h"

#include <mutex>

namespace quantloupe {

inline constexpr std::size_t maxHdf5Links = maxArrays;
inline constexpr std::size_t maxHdf5PathBytes = 4096;
inline constexpr std::int64_t maxHdf5Chunks = 4'000'000;
/// Of data that was never written, and reads as the fill value; for a whole file.
inline constexpr std::int64_t maxHdf5UnwrittenBytes = std::int64_t{256} << 20;

/// The root's attribute `format` in a saved analysis.
inline constexpr std::string_view savedReportMark = "quantloupe-report";

/// By their numbers in the format.
enum class Hdf5Filter : std::uint8_t { Deflate = 1, Shuffle = 2, Fletcher32 = 3 };

struct Hdf5Chunk {
    std::uint64_t offset = 0;
    std::uint32_t bytes = 0;          ///< 0 if it was never written.
    std::uint32_t skippedFilters = 0; ///< A bit for each filter.
};

struct Hdf5Array {
    enum class Storage : std::uint8_t { Contiguous, Compact, Chunked };

    std::string name;
    DType dtype = DType::U8;
    bool isBigEndian = false;
    Shape shape;
    Storage storage = Storage::Contiguous;
    std::uint64_t offset = 0;     ///< If contiguous.
    std::vector<std::byte> bytes; ///< All if compact; the fill value if chunked.
    Shape chunkShape;
    std::vector<Hdf5Chunk> chunks;   ///< Row-major.
    std::vector<Hdf5Filter> filters; ///< In the order of writing.
};

struct Hdf5Listing {
    std::vector<Hdf5Array> arrays;
    Metadata metadata;          ///< The root's short texts, and what was skipped.
    bool hasLayerNames = false; ///< As legacy Keras files have.
    /// The format version of a saved analysis. Its texts are listed too, as bytes along one more axis.
    std::optional<int> savedFormat;
};

/// The library can crash on a damaged file, so it runs in a child process, and only to make this list.
/// No link is followed, and no other file is opened.
Hdf5Listing listHdf5(const ByteSource& file);

/// Held around every use of the library, which is not thread-safe in every build.
std::mutex& hdf5Mutex();

} // namespace quantloupe
