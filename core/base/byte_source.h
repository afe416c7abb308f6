#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace quantloupe {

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
    std::string readText(std::uint64_t offset, std::size_t length) const;
    /// The first `most` bytes, or all of a shorter source.
    std::string readStart(std::uint64_t most) const { return readText(0, most < m_size ? most : m_size); }

private:
    /// The range is known to lie within size().
    virtual void readWithin(std::uint64_t offset, std::span<std::byte> out) const = 0;

    std::string m_name;
    std::uint64_t m_size;
};

/// Reads by position, not by mapping, so a file that shrinks is an Error and not a SIGBUS.
std::shared_ptr<const ByteSource> openFile(const std::filesystem::path& path);
std::shared_ptr<const ByteSource> memorySource(std::string name, std::vector<std::byte> bytes);
/// The bytes must outlive the source.
std::shared_ptr<const ByteSource> memoryView(std::string name, std::span<const std::byte> bytes);

} // namespace quantloupe
