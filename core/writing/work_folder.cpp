#include "core/writing/work_folder.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/engine/file_names.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lockName = "lock";
/// A destination that does not exist is put together under this name, and so appears in one rename.
constexpr std::string_view assemblyName = "whole";

/// Without a closing "/" or "/.".
fs::path trimmedPath(fs::path path)
{
    while (path.has_relative_path() && path.has_parent_path() &&
           (!path.has_filename() || path.filename() == "."))
        path = path.parent_path();
    return path;
}

bool shareFileSystem(const fs::path& a, const fs::path& b)
{
    struct stat first{};
    struct stat second{};
    return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

/// An existing folder may be a mount point, and a rename cannot cross one.
fs::path workFolderOf(const fs::path& destination)
{
    const fs::path beside = fs::path(destination).concat(partialMark);
    return !isTaken(destination) || shareFileSystem(beside, destination)
               ? beside
               : destination / fmt::format("output{}", partialMark);
}

/// Ends with the descriptor, or with a process that is killed. Nothing if another process has it.
std::optional<Descriptor> lockFile(const fs::path& path)
{
    // NFS locks only what is open for writing.
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (file.get() < 0)
        throw outputError("Cannot write {}: {}.", path.string(), lastSystemError());
    // Any other failure means a file system without locks.
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return std::nullopt;
    struct stat status{};
    const bool wasRemovedByItsHolder = fstat(file.get(), &status) == 0 && status.st_nlink == 0;
    return wasRemovedByItsHolder ? std::nullopt : std::optional(std::move(file));
}

bool isFinishedData(fs::path file)
{
    return file.extension() == ".data" && isTaken(file.replace_extension(".done"));
}

bool holdsFinishedData(const fs::path& folder)
{
    return std::ranges::any_of(folderEntries(folder), isFinishedData);
}

} // namespace

WorkFolder::WorkFolder(const fs::path& destination, const WorkKey& key)
    : m_destination(trimmedPath(destination)), m_path(workFolderOf(m_destination)),
      m_existingAncestor(nearestExisting(m_path.parent_path())), m_job(key.job + '-' + key.input)
{
}

WorkFolder::~WorkFolder()
{
    try {
        if (m_lock)
            tidy();
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next run deals with what is left.
    }
}

std::vector<fs::path> WorkFolder::halfCommitted() const
{
    return isCommitted() ? std::vector<fs::path>() : journal().newEntries();
}

std::vector<bool> WorkFolder::findFinished(std::span<const std::uint64_t> sizes) const
{
    const auto arrived = isCommitted() ? std::vector<MoveJournal::Move>() : journal().arrived();
    std::vector<bool> finished;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        std::error_code absent;
        const std::string name = dataName(index);
        const bool hasData = fs::file_size(m_path / name, absent) == sizes[index] ||
                             std::ranges::find(arrived, name, &MoveJournal::Move::inWork) != arrived.end();
        finished.push_back(hasData && isTaken(recordPath(index)));
    }
    return finished;
}

std::uint64_t WorkFolder::bytesHeld() const
{
    std::uint64_t bytes = 0;
    for (const fs::path& job : folderEntries(m_path)) {
        for (const fs::path& file : folderEntries(job)) {
            if (struct stat status{}; lstat(file.c_str(), &status) == 0)
                bytes += static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
        }
    }
    return bytes;
}

std::optional<WorkKey> WorkFolder::otherWork() const
{
    for (const fs::path& entry : folderEntries(m_path)) {
        const std::string name = entry.filename().string();
        const std::size_t dash = name.find('-');
        if (name != m_job && holdsFinishedData(entry))
            return WorkKey{name.substr(0, dash), name.substr(dash + 1)};
    }
    return std::nullopt;
}

void WorkFolder::acquire()
{
    whileWriting(m_destination, [&] {
        if (fs::is_symlink(m_path))
            throw outputError("Cannot write {}: {} is a link.", m_destination.string(), m_path.string());
        fs::create_directories(m_path);
    });
    std::optional<Descriptor> lock = lockFile(m_path / lockName);
    if (!lock)
        throw outputError("Another run is writing {}; wait for it, or stop it.", m_destination.string());
    if (!isCommitted())
        undoCommit();
    m_lock.emplace(std::move(*lock));
}

void WorkFolder::discardOtherWork()
{
    whileWriting(m_destination, [&] {
        for (const fs::path& entry : folderEntries(m_path)) {
            if (entry.filename() != lockName && (entry.filename() != m_job || fs::is_symlink(entry)))
                fs::remove_all(entry);
        }
        fs::create_directory(m_path / m_job);
    });
}

void WorkFolder::discardFinished()
{
    whileWriting(m_destination, [&] { fs::remove_all(m_path / m_job); });
}

OutputFile WorkFolder::create(std::size_t index, const std::string& name)
{
    whileWriting(m_destination / name, [&] {
        // After a power cut, an old record must not vouch for new data.
        if (fs::remove(recordPath(index)))
            syncFolder(m_path / m_job);
        fs::remove(m_path / dataName(index));
    });
    return {m_path / dataName(index), (m_destination / name).string()};
}

void WorkFolder::markFinished(std::size_t index, std::string_view record)
{
    writeWholeFile(recordPath(index), record, true);
    syncFolder(m_path / m_job);
}

std::string WorkFolder::recordOf(std::size_t index) const
{
    const auto file = openFile(recordPath(index));
    return file->readText(0, file->size());
}

void WorkFolder::commit(std::span<const std::string> names, const std::vector<fs::path>& stale)
{
    std::vector<MoveJournal::Move> arrivals;
    for (std::size_t index = names.size(); index-- > 0;)
        arrivals.push_back({dataName(index), names[index]});
    try {
        const bool isNew = !isTaken(m_destination);
        if (isNew)
            whileWriting(m_destination, [&] { fs::create_directory(m_path / assemblyName); });
        journal().perform(arrivals, stale);
        if (isNew) {
            whileWriting(m_destination, [&] { fs::rename(m_path / assemblyName, m_destination); });
            syncFolder(m_path / "..");
        }
    } catch (const Error&) {
        undoCommit();
        throw;
    }
}

std::string WorkFolder::dataName(std::size_t index) const
{
    return fmt::format("{}/{}.data", m_job, index);
}

fs::path WorkFolder::recordPath(std::size_t index) const
{
    return (m_path / dataName(index)).replace_extension(".done");
}

MoveJournal WorkFolder::journal() const
{
    return {m_path, isTaken(m_path / assemblyName) ? m_path / assemblyName : m_destination};
}

bool WorkFolder::isCommitted() const
{
    return !isTaken(m_path / assemblyName) && journal().isComplete();
}

void WorkFolder::undoCommit()
{
    journal().undo();
    whileWriting(m_destination, [&] { fs::remove_all(m_path / assemblyName); });
}

void WorkFolder::tidy()
{
    if (!isCommitted())
        undoCommit();
    for (const fs::path& file : folderEntries(m_path / m_job)) {
        if (file.extension() != ".done" && !isFinishedData(file))
            fs::remove(file);
    }
    for (const fs::path& entry : folderEntries(m_path)) {
        if (entry.filename() != lockName && !holdsFinishedData(entry))
            fs::remove_all(entry);
    }
    fs::remove(m_path / lockName);
    m_lock.reset(); // NFS keeps a file that is open, under another name.
    std::error_code notEmpty;
    fs::path folder = m_path;
    while (folder != m_existingAncestor && fs::remove(folder, notEmpty))
        folder = folder.parent_path();
}

} // namespace quantloupe
