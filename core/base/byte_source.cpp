#include "core/base/byte_source.h"

#include "core/base/file_tree.h"
#include "core/base/read_observer.h"
#include "core/base/read_obstacle.h"
#include "core/platform/system_file.h"

#include <algorithm>
#include <optional>

namespace quantloupe {
namespace {

thread_local const ReadObserver::Callback* threadReadObserver = nullptr;

/// Throws if too many files are open. Other failures are left in `error`.
SystemFile openForReading(const fs::path& path, const std::string& name, std::error_code& error)
{
    SystemFile file = SystemFile::openToRead(path, error);
    if (error == std::errc::too_many_files_open || error == std::errc::too_many_files_open_in_system)
        throw readObstacle("Cannot open {}: too many files are open. Raise the limit with `ulimit -n`.",
                           name);
    return file;
}

class FileSource final : public ByteSource {
public:
    FileSource(const fs::path& path, const FileStatus& status, SystemFile file)
        : ByteSource(path.string(), status.size), m_file(std::move(file)), m_modified(status.modified)
    {
        if (!m_file.canStayOpen()) {
            std::ignore = m_file.close();
            m_path = fs::absolute(path);
            m_identity = status.identity;
        }
    }

    std::vector<StoredRows> locate(std::uint64_t offset, std::uint64_t bytes,
                                   std::uint64_t rowBytes) const override
    {
        return {{this, offset, bytes, rowBytes}};
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        readRowsWithin({offset, 0, out.size(), 1}, out.data());
    }

    void readRowsWithin(const SpacedRows& rows, std::byte* out) const override
    {
        if (m_file.isOpen()) {
            readFrom(m_file, rows, out);
        } else {
            std::error_code error;
            const SystemFile file = openForReading(m_path, name(), error);
            if (error)
                throw readObstacle("Cannot open {} again: {}.", name(), error.message());
            readFrom(file, rows, out);
        }
        for (std::uint64_t row = 0; row < rows.count; ++row, out += rows.rowBytes)
            showToReadObserver(*this, rows.offset + (row * rows.stride), {out, rows.rowBytes});
    }

    void readFrom(const SystemFile& file, const SpacedRows& rows, std::byte* out) const
    {
        for (std::uint64_t row = 0; row < rows.count; ++row, out += rows.rowBytes) {
            std::error_code error;
            const std::size_t count =
                file.readAt(rows.offset + (row * rows.stride), {out, rows.rowBytes}, error);
            if (error)
                throw inputError("Cannot read {}: {}.", name(), error.message());
            if (count < rows.rowBytes)
                throw readObstacle("{} became shorter while it was being read.", name());
        }
        requireUnchanged(file);
    }

    /// A write sets the file's time before it changes any byte, so a check after a read misses no change.
    void requireUnchanged(const SystemFile& file) const
    {
        std::error_code error;
        const FileStatus status = file.status(error);
        if (error)
            throw inputError("Cannot read {}: {}.", name(), error.message());
        if (status.size != size() || status.modified != m_modified ||
            (m_identity && status.identity != *m_identity)) {
            throw readObstacle("{} changed while it was being read. Open it again once nothing writes to it.",
                               name());
        }
    }

    SystemFile m_file;
    FileTime m_modified;
    /// These two are set if the file could not stay open. It is then opened again for each read.
    fs::path m_path;
    std::optional<std::uint64_t> m_identity;
};

class MemorySource final : public ByteSource {
public:
    MemorySource(std::string name, std::vector<std::byte> bytes)
        : ByteSource(std::move(name), bytes.size()), m_owned(std::move(bytes)), m_bytes(m_owned)
    {
    }

    MemorySource(std::string name, std::span<const std::byte> bytes)
        : ByteSource(std::move(name), bytes.size()), m_bytes(bytes)
    {
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        std::ranges::copy(m_bytes.subspan(offset, out.size()), out.begin());
    }

    std::vector<std::byte> m_owned;
    std::span<const std::byte> m_bytes;
};

} // namespace

void ByteSource::requireWithin(std::uint64_t offset, std::uint64_t bytes) const
{
    if (offset > m_size || bytes > m_size - offset)
        throw inputError("{} ends at byte {}, but {} bytes are expected at byte {}.", m_name, m_size, bytes,
                         offset);
}

void ByteSource::read(std::uint64_t offset, std::span<std::byte> out) const
{
    requireWithin(offset, out.size());
    readWithin(offset, out);
}

void ByteSource::readRows(const SpacedRows& rows, std::byte* out) const
{
    if (rows.count == 0)
        return;
    requireWithin(rows.offset, ((rows.count - 1) * rows.stride) + rows.rowBytes);
    readRowsWithin(rows, out);
}

void ByteSource::readRowsWithin(const SpacedRows& rows, std::byte* out) const
{
    for (std::uint64_t row = 0; row < rows.count; ++row, out += rows.rowBytes)
        readWithin(rows.offset + (row * rows.stride), {out, rows.rowBytes});
}

std::string ByteSource::readText(std::uint64_t offset, std::size_t length) const
{
    std::string text(length, '\0');
    read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

std::vector<StoredRows> ByteSource::locate(std::uint64_t, std::uint64_t, std::uint64_t) const
{
    return {};
}

ReadObserver::ReadObserver(Callback callback)
    : m_callback(std::move(callback)), m_previous(std::exchange(threadReadObserver, &m_callback))
{
}

ReadObserver::~ReadObserver()
{
    threadReadObserver = m_previous;
}

void showToReadObserver(const ByteSource& file, std::uint64_t offset, std::span<const std::byte> bytes)
{
    if (threadReadObserver != nullptr)
        (*threadReadObserver)(file, offset, bytes);
}

std::shared_ptr<const ByteSource> openLocalFile(const fs::path& path)
{
    std::error_code error;
    SystemFile file = openForReading(path, path.string(), error);
    const FileStatus status = error ? FileStatus() : file.status(error);
    if (error)
        throw inputError("Cannot open {}: {}.", path.string(), error.message());
    if (!status.isRegular)
        throw inputError("Cannot read {}: it is not a regular file.", path.string());
    return std::make_shared<FileSource>(path, status, std::move(file));
}

std::shared_ptr<const ByteSource> memorySource(std::string name, std::vector<std::byte> bytes)
{
    return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
}

std::shared_ptr<const ByteSource> memoryView(std::string name, std::span<const std::byte> bytes)
{
    return std::make_shared<MemorySource>(std::move(name), bytes);
}

} // namespace quantloupe
