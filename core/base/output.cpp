#include "core/base/output.h"

#include "core/base/error.h"

#include <fcntl.h>

#include <random>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

Error writeFailure(const std::string& name, const std::string& cause)
{
    return outputError("Cannot write {}: {}.", name, cause);
}

/// Runs file system calls, and names `destination` if one fails.
template <typename Action>
void whileWriting(const fs::path& destination, const Action& action)
{
    try {
        action();
    } catch (const fs::filesystem_error& error) {
        throw writeFailure(destination.string(), error.code().message());
    }
}

fs::path folderAbove(const fs::path& path)
{
    return path.has_parent_path() ? path.parent_path() : fs::path(".");
}

} // namespace

OutputFile::OutputFile(const fs::path& path, std::string shownAs)
    : m_file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)), m_shownAs(std::move(shownAs))
{
    if (m_file.get() < 0)
        throw writeFailure(m_shownAs, lastSystemError());
}

void OutputFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    while (!bytes.empty()) {
        const ssize_t count = pwrite(m_file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count < 0 && errno != EINTR)
            throw writeFailure(m_shownAs, lastSystemError());
        if (count > 0) {
            offset += count;
            bytes = bytes.subspan(count);
        }
    }
}

void OutputFile::write(std::uint64_t offset, std::string_view text) const
{
    write(offset, std::as_bytes(std::span(text)));
}

void OutputFile::finish()
{
    // EINVAL: the file system has no such operation.
    if ((fdatasync(m_file.get()) != 0 && errno != EINVAL) || !m_file.close())
        throw writeFailure(m_shownAs, lastSystemError());
}

StagedFolder::StagedFolder(const fs::path& destination)
    : m_destination(destination.has_filename() || destination == destination.root_path()
                        ? destination
                        : destination.parent_path())
{
    whileWriting(m_destination, [&] {
        // An existing folder may be a mount point, and a rename cannot cross one.
        const fs::path home = fs::is_directory(m_destination) ? m_destination : folderAbove(m_destination);
        fs::create_directories(home);
        std::random_device random;
        do {
            m_staging = home / fmt::format(".quantloupe-partial-{:08x}", random());
        } while (!fs::create_directory(m_staging));
    });
}

StagedFolder::~StagedFolder()
{
    std::error_code ignored;
    fs::remove_all(m_staging, ignored);
}

OutputFile StagedFolder::create(const fs::path& name)
{
    whileWriting(m_destination / name, [&] { fs::create_directories((m_staging / name).parent_path()); });
    m_names.push_back(name);
    return {m_staging / name, (m_destination / name).string()};
}

void StagedFolder::commit(const std::vector<fs::path>& stale)
{
    whileWriting(m_destination, [&] {
        if (m_staging.parent_path() != m_destination) {
            fs::rename(m_staging, m_destination);
            return;
        }
        for (const fs::path& name : stale)
            fs::remove(m_destination / name);
        for (const fs::path& name : m_names) {
            fs::create_directories((m_destination / name).parent_path());
            fs::rename(m_staging / name, m_destination / name);
        }
    });
}

void requireAbsent(const fs::path& path, bool force)
{
    std::error_code ignored;
    if (!force && fs::exists(fs::symlink_status(path, ignored)))
        throw outputError("{} exists already; add --force to replace it.", path.string());
}

void writeWholeFile(const fs::path& path, std::string_view bytes, bool force)
{
    requireAbsent(path, force);
    std::error_code ignored;
    if (!path.has_filename() || fs::is_other(path, ignored) || fs::is_directory(path, ignored))
        throw writeFailure(path.string(), "it is not a regular file");
    StagedFolder folder(folderAbove(path));
    OutputFile file = folder.create(path.filename());
    file.write(0, bytes);
    file.finish();
    folder.commit();
}

std::uint64_t freeBytesAt(const fs::path& path)
{
    std::uint64_t bytes = 0;
    whileWriting(path, [&] {
        fs::path existing = fs::absolute(path);
        while (!fs::exists(existing))
            existing = existing.parent_path();
        bytes = fs::space(existing).available;
    });
    return bytes;
}

} // namespace quantloupe
