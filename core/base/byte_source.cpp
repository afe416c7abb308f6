#include "core/base/byte_source.h"

#include "core/base/descriptor.h"
#include "core/base/read_observer.h"
#include "core/base/read_obstacle.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>

namespace quantloupe {
namespace {

thread_local const ReadObserver::Callback* threadReadObserver = nullptr;

/// Without O_NONBLOCK, opening a named pipe would wait for a writer.
Descriptor openForReading(const std::filesystem::path& path, const std::string& name)
{
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file.get() < 0 && (errno == EMFILE || errno == ENFILE))
        throw readObstacle("Cannot open {}: too many files are open. Raise the limit with `ulimit -n`.",
                           name);
    return file;
}

/// Half of the descriptors stay free for everything else. The system hands out the lowest free number, so
/// a descriptor's number tells how many are in use.
bool canStayOpen(const Descriptor& file)
{
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(file.get()) < limit.rlim_cur / 2;
}

class FileSource final : public ByteSource {
public:
    FileSource(const std::filesystem::path& path, const struct stat& status, Descriptor file)
        : ByteSource(path.string(), status.st_size), m_file(std::move(file)), m_modified(status.st_mtim)
    {
        if (!canStayOpen(m_file)) {
            m_file.close();
            m_path = std::filesystem::absolute(path);
            m_inode = status.st_ino;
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
        if (m_file.get() >= 0) {
            readFrom(m_file, offset, out);
        } else {
            const Descriptor file = openForReading(m_path, name());
            if (file.get() < 0)
                throw readObstacle("Cannot open {} again: {}.", name(), lastSystemError());
            readFrom(file, offset, out);
        }
        if (threadReadObserver != nullptr)
            (*threadReadObserver)(*this, offset, out);
    }

    void readFrom(const Descriptor& file, std::uint64_t offset, std::span<std::byte> out) const
    {
        while (!out.empty()) {
            const ssize_t count = pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset));
            if (count == 0)
                throw readObstacle("{} became shorter while it was being read.", name());
            if (count < 0 && errno != EINTR)
                throw inputError("Cannot read {}: {}.", name(), lastSystemError());
            if (count > 0) {
                offset += count;
                out = out.subspan(count);
            }
        }
        requireUnchanged(file);
    }

    /// A write sets the file's time before it changes any byte, so a look after a read misses no change.
    void requireUnchanged(const Descriptor& file) const
    {
        struct stat status{};
        if (fstat(file.get(), &status) != 0)
            throw inputError("Cannot read {}: {}.", name(), lastSystemError());
        if (std::cmp_not_equal(status.st_size, size()) || status.st_mtim.tv_sec != m_modified.tv_sec ||
            status.st_mtim.tv_nsec != m_modified.tv_nsec || (m_inode && status.st_ino != *m_inode)) {
            throw readObstacle("{} changed while it was being read. Open it again once nothing writes to it.",
                               name());
        }
    }

    Descriptor m_file;
    timespec m_modified;
    /// These two are set if the file could not stay open. It is then opened again for each read.
    std::filesystem::path m_path;
    std::optional<ino_t> m_inode;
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

void ByteSource::read(std::uint64_t offset, std::span<std::byte> out) const
{
    if (offset > m_size || out.size() > m_size - offset) {
        throw inputError("{} ends at byte {}, but {} bytes are expected at byte {}.", m_name, m_size,
                         out.size(), offset);
    }
    readWithin(offset, out);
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

std::shared_ptr<const ByteSource> openFile(const std::filesystem::path& path)
{
    Descriptor file = openForReading(path, path.string());
    struct stat status{};
    if (file.get() < 0 || fstat(file.get(), &status) != 0)
        throw inputError("Cannot open {}: {}.", path.string(), lastSystemError());
    if (!S_ISREG(status.st_mode))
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
