#pragma once

// The datasets of a saved analysis, as columns of numbers or texts.

#include "core/base/error.h"
#include "core/containers/hdf5_listing.h"
#include "core/containers/hdf5_writer.h"

namespace quantloupe {

template <typename Number>
constexpr DType columnType()
{
    if constexpr (std::is_floating_point_v<Number>)
        return sizeof(Number) == 4 ? DType::F32 : DType::F64;
    else if constexpr (std::is_signed_v<Number>)
        return sizeof(Number) == 4 ? DType::I32 : DType::I64;
    else
        return sizeof(Number) == 1 ? DType::U8 : DType::U64;
}

inline constexpr std::string_view unlikeSavedColumn = "has a size, type or value that it cannot have";

class ColumnWriter {
public:
    explicit ColumnWriter(int formatVersion);

    template <typename Number>
    void write(const std::string& path, const Shape& shape, const std::vector<Number>& values)
    {
        m_file.addNumbers(path, columnType<Number>(), shape, values.data());
    }
    /// Any bytes at all.
    void write(const std::string& path, const Shape& shape, const std::vector<std::string>& texts);

    std::vector<std::byte> finish() { return m_file.finish(); }

private:
    Hdf5Writer m_file;
};

/// Throws an input Error for whatever is not as asked.
class ColumnReader {
public:
    ColumnReader(const fs::path& path, int newestFormat);

    bool has(const std::string& path) const { return m_arrays.contains(path); }
    std::size_t rowsOf(const std::string& path) const;
    /// Before room is made for what a column holds.
    void requireElements(const std::string& path, std::uint64_t elements) const;

    template <typename Number>
    void read(const std::string& path, const Shape& shape, std::vector<Number>& values) const
    {
        const auto source = open(path, columnType<Number>(), shape);
        values.resize(source->size() / sizeof(Number));
        source->read(0, std::as_writable_bytes(std::span(values)));
    }
    void read(const std::string& path, const Shape& shape, std::vector<std::string>& texts) const;

    /// `fault` ends the sentence that starts with the path.
    void require(bool isSound, std::string_view path, std::string_view fault = unlikeSavedColumn) const;

private:
    const Hdf5Array& arrayAt(const std::string& path) const;
    std::shared_ptr<const ByteSource> open(const std::string& path, DType dtype, const Shape& shape) const;
    void restoreExactTexts(const std::string& path, std::vector<std::string>& texts) const;

    std::shared_ptr<const ByteSource> m_file;
    std::map<std::string, Hdf5Array> m_arrays;
};

} // namespace quantloupe
