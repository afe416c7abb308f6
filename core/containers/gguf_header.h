#pragma once

#include "core/base/byte_source.h"

#include <quantloupe/error.h>

#include <cstring>

namespace quantloupe {

inline constexpr std::uint64_t maxGgufHeaderBytes = std::uint64_t{512} << 20;
inline constexpr std::int64_t defaultGgufAlignment = 32;
inline constexpr std::uint32_t ggufStringType = 8;
inline constexpr std::uint32_t ggufArrayType = 9;

/// Reads a GGUF header in order. A tokenizer is a million small values, so it reads through a buffer.
/// Throws Error at the end of the file, and at the limit of a header's size.
class GgufHeaderReader {
public:
    explicit GgufHeaderReader(const ByteSource& file) : m_file(file) {}

    const ByteSource& file() const { return m_file; }
    std::uint64_t position() const { return m_position; }

    template <typename T>
    T number()
    {
        T value{};
        std::memcpy(&value, take(sizeof value), sizeof value);
        return value;
    }

    /// A key, or the name of a tensor.
    std::string name();
    /// A metadata value of the given type, as text.
    std::string value(std::uint32_t type);
    /// A string, cut short after `longest` bytes.
    std::string text(std::size_t longest);
    void skip(std::uint64_t count, std::uint64_t bytesEach = 1);

    /// `cause` ends a sentence.
    Error damage(const std::string& cause) const;

private:
    void require(std::uint64_t count, std::uint64_t bytesEach) const;
    const std::byte* take(std::size_t bytes);
    std::string array();

    const ByteSource& m_file;
    std::uint64_t m_position = 0;
    std::vector<std::byte> m_buffer;
    std::uint64_t m_bufferStart = 0;
};

} // namespace quantloupe
