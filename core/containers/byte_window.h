#pragma once

#include "core/base/byte_source.h"

namespace quantloupe {

/// A range of a file, under the file's name.
class ByteWindow final : public ByteSource {
public:
    ByteWindow(std::shared_ptr<const ByteSource> file, std::uint64_t start, std::uint64_t size)
        : ByteSource(file->name(), size), m_file(std::move(file)), m_start(start)
    {
    }

    std::vector<StoredRows> locate(std::uint64_t offset, std::uint64_t bytes,
                                   std::uint64_t rowBytes) const override
    {
        return m_file->locate(m_start + offset, bytes, rowBytes);
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_file->read(m_start + offset, out);
    }

    void readRowsWithin(const SpacedRows& rows, std::byte* out) const override
    {
        m_file->readRows({m_start + rows.offset, rows.stride, rows.rowBytes, rows.count}, out);
    }

    std::shared_ptr<const ByteSource> m_file;
    std::uint64_t m_start;
};

} // namespace quantloupe
