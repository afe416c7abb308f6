#pragma once

#include "core/platform/file_system.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace quantloupe {

class ByteSource;

/// Rows of an array that follow each other in a file.
struct StoredRows {
    const ByteSource* file = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t rowBytes = 0;
};

/// Pieces of equal length that lie evenly apart, such as the rows of a rectangle.
struct SpacedRows {
    std::uint64_t offset = 0; ///< Of the first.
    std::uint64_t stride = 0;
    std::uint64_t rowBytes = 0;
    std::uint64_t count = 0;
};

/// Bytes that any number of threads may read at any position.
class ByteSource {
public:
    ByteSource(std::string name, std::uint64_t size) : m_name(std::move(name)), m_size(size) {}
    virtual ~ByteSource() = default;

    /// What messages call it: a file's path, as the user gave it.
    const std::string& name() const { return m_name; }
    std::uint64_t size() const { return m_size; }

    /// Fills all of `out`, or throws Error.
    void read(std::uint64_t offset, std::span<std::byte> out) const;
    /// As read() of each row into the next bytes of `out`, but some sources are faster this way.
    void readRows(const SpacedRows& rows, std::byte* out) const;
    std::string readText(std::uint64_t offset, std::size_t length) const;
    /// The first `most` bytes, or all of a shorter source.
    std::string readStart(std::uint64_t most) const { return readText(0, most < m_size ? most : m_size); }

    /// Where a file holds the array at `offset`, whose rows take `rowBytes` each. The file's own rows may be
    /// others, as in a transposed view. Empty for bytes that are compressed or in memory.
    virtual std::vector<StoredRows> locate(std::uint64_t offset, std::uint64_t bytes,
                                           std::uint64_t rowBytes) const;
    /// Whether its matrices are read fastest in tall and narrow rectangles.
    virtual bool isStoredByColumns() const { return false; }

protected:
    /// The rows are known to lie within size().
    virtual void readRowsWithin(const SpacedRows& rows, std::byte* out) const;

private:
    void requireWithin(std::uint64_t offset, std::uint64_t bytes) const;
    /// The range is known to lie within size().
    virtual void readWithin(std::uint64_t offset, std::span<std::byte> out) const = 0;

    std::string m_name;
    std::uint64_t m_size;
};

/// Reads by position, not by mapping. Once the file has changed, every read throws ReadObstacle, so no job
/// mixes two versions of it. Any number of files may be open, whatever `ulimit -n` is.
std::shared_ptr<const ByteSource> openFile(const fs::path& path);
std::shared_ptr<const ByteSource> memorySource(std::string name, std::vector<std::byte> bytes);
/// The bytes must outlive the source.
std::shared_ptr<const ByteSource> memoryView(std::string name, std::span<const std::byte> bytes);

} // namespace quantloupe
