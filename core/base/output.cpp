#include "core/base/output.h"

#include "core/base/error.h"

#include <fcntl.h>
#include <sys/file.h>

#include <random>
#include <ranges>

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

constexpr std::string_view stagingPrefix = ".quantloupe-partial-";

/// Without a closing "/" or "/.".
fs::path trimmedPath(fs::path path)
{
    while (path.has_relative_path() && path.has_parent_path() &&
           (!path.has_filename() || path.filename() == "."))
        path = path.parent_path();
    return path;
}

fs::path nearestExisting(fs::path path)
{
    while (!fs::exists(path) && path != folderAbove(path))
        path = folderAbove(path);
    return path;
}

/// The lock ends with the descriptor, or with a process that is killed. Nothing if it cannot be had.
std::optional<Descriptor> lockFolder(const fs::path& folder)
{
    Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::optional(std::move(lock)) : std::nullopt;
}

void removeAbandonedStaging(const fs::path& home)
{
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(home, ignored)) {
        // A run takes its lock before it makes "new". One with "old" holds files that it was replacing.
        const fs::path& folder = entry.path();
        if (isStagingFolder(folder) && fs::exists(folder / "new", ignored) &&
            !fs::exists(folder / "old", ignored) && lockFolder(folder))
            fs::remove_all(folder, ignored);
    }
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

StagedFolder::StagedFolder(const fs::path& destination) : m_destination(trimmedPath(destination))
{
    whileWriting(m_destination, [&] {
        // An existing folder may be a mount point, and a rename cannot cross one.
        const fs::path home = nearestExisting(m_destination);
        removeAbandonedStaging(home);
        std::random_device random;
        do {
            m_staging = home / fmt::format("{}{:08x}", stagingPrefix, random());
        } while (!fs::create_directory(m_staging));
        if (std::optional<Descriptor> lock = lockFolder(m_staging))
            m_lock.emplace(std::move(*lock));
        fs::create_directory(m_staging / "new");
    });
}

StagedFolder::~StagedFolder()
{
    std::error_code ignored;
    fs::remove_all(m_staging, ignored);
}

OutputFile StagedFolder::create(const fs::path& name)
{
    const fs::path staged = m_staging / "new" / name;
    whileWriting(m_destination / name, [&] { fs::create_directories(staged.parent_path()); });
    m_names.push_back(name);
    return {staged, (m_destination / name).string()};
}

void StagedFolder::commit(const std::vector<fs::path>& stale)
{
    if (m_staging.parent_path() == m_destination) {
        moveIntoExisting(stale);
        return;
    }
    whileWriting(m_destination, [&] {
        fs::create_directories(folderAbove(m_destination));
        fs::rename(m_staging / "new", m_destination);
    });
}

void StagedFolder::moveIntoExisting(const std::vector<fs::path>& stale) const
{
    std::vector<std::pair<fs::path, fs::path>> moves;
    const auto move = [&](const fs::path& from, const fs::path& to) {
        fs::create_directories(to.parent_path());
        fs::rename(from, to);
        moves.emplace_back(from, to);
    };
    const auto setAside = [&](const fs::path& name) {
        const fs::file_status status = fs::symlink_status(m_destination / name);
        if (fs::exists(status) && !fs::is_directory(status))
            move(m_destination / name, m_staging / "old" / name);
    };
    try {
        for (const fs::path& name : stale)
            whileWriting(m_destination / name, [&] { setAside(name); });
        for (const fs::path& name : m_names) {
            whileWriting(m_destination / name, [&] {
                setAside(name);
                move(m_staging / "new" / name, m_destination / name);
            });
        }
    } catch (const Error&) {
        std::error_code ignored;
        for (const auto& [from, to] : std::views::reverse(moves))
            fs::rename(to, from, ignored);
        throw;
    }
}

bool isStagingFolder(const fs::path& path)
{
    return path.filename().string().starts_with(stagingPrefix);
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
    whileWriting(path, [&] { bytes = fs::space(nearestExisting(path)).available; });
    return bytes;
}

} // namespace quantloupe
