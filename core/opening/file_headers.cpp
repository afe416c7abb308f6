#include "core/opening/file_headers.h"

#include "core/base/file_tree.h"
#include "core/base/read_scope.h"
#include "core/base/text.h"
#include "core/hub/range_cache.h"

#include <atomic>
#include <future>

namespace quantloupe {
namespace {

FileHeader readFileHeader(const fs::path& path)
{
    FileHeader header;
    try {
        header.file = openFile(path);
        const ContainerFormat& format = identifyContainer(header.file);
        header.format = format.name;
        // The library for these runs in a child process, which cannot share our connections.
        if (isAmong(format.name, {"hdf5", "keras"}) && isRemote(path)) {
            throw readObstacle(
                "{} is an HDF5 or Keras file, which cannot be read by ranges. Fetch it with `hf "
                "download`, and open the copy.",
                path.string());
        }
        header.contents = format.read(header.file);
    } catch (...) {
        header.failure = std::current_exception();
    }
    return header;
}

/// A damaged file is no reason to leave the others unread, but a failed transfer or a stop is.
void rethrowUnlessDamage(const std::exception_ptr& failure)
{
    try {
        if (failure)
            std::rethrow_exception(failure);
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error&) {
        return;
    }
}

} // namespace

FileHeaders::FileHeaders(std::span<const fs::path> files) : m_files(files), m_headers(files.size())
{
    if (files.size() > 1 && isRemote(files.front()))
        readAllAtOnce();
}

FileHeader FileHeaders::take(std::size_t index)
{
    std::optional<FileHeader>& header = m_headers[index];
    return header ? std::move(*header) : readFileHeader(m_files[index]);
}

void FileHeaders::readAllAtOnce()
{
    std::atomic<std::size_t> next = 0;
    const auto readShare = [&](const ReadContext& context) {
        const ReadScope scope(context);
        try {
            for (std::size_t index = next++; index < m_files.size(); index = next++)
                rethrowUnlessDamage(m_headers[index].emplace(readFileHeader(m_files[index])).failure);
        } catch (...) {
            next = m_files.size();
            throw;
        }
    };
    std::vector<std::future<void>> threads(std::min<std::size_t>(m_files.size(), maxRequestsAtOnce));
    for (std::future<void>& thread : threads)
        thread = std::async(std::launch::async, readShare, ReadScope::current());
    for (std::future<void>& thread : threads)
        thread.get();
}

} // namespace quantloupe
