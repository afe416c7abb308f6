#include "core/base/byte_source.h"

#include "core/base/descriptor.h"
#include "core/base/error.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace quantloupe {
namespace {

class FileSource final : public ByteSource {
public:
    FileSource(std::string name, std::uint64_t size, Descriptor file)
        : ByteSource(std::move(name), size), m_file(std::move(file))
    {
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        while (!out.empty()) {
            const ssize_t count = pread(m_file.get(), out.data(), out.size(), static_cast<off_t>(offset));
            if (count == 0)
                throw inputError("{} became shorter while it was being read.", name());
            if (count < 0 && errno != EINTR)
                throw inputError("Cannot read {}: {}.", name(), lastSystemError());
            if (count > 0) {
                offset += count;
                out = out.subspan(count);
            }
        }
    }

    Descriptor m_file;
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

std::shared_ptr<const ByteSource> openFile(const std::filesystem::path& path)
{
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (file.get() < 0 || fstat(file.get(), &status) != 0)
        throw inputError("Cannot open {}: {}.", path.string(), lastSystemError());
    if (!S_ISREG(status.st_mode))
        throw inputError("Cannot read {}: it is not a regular file.", path.string());
    return std::make_shared<FileSource>(path.string(), status.st_size, std::move(file));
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
