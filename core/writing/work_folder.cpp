#include "core/writing/work_folder.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/opening/file_names.h"
#include "core/platform/folders.h"
#include "core/writing/replacement.h"

#include <algorithm>
#include <numeric>
#include <thread>

namespace quantloupe {
namespace {

constexpr std::string_view lockName = "lock";
constexpr std::string_view joiningName = "joining";
constexpr std::string_view replacedPrefix = "replaced-";
constexpr std::string_view partsMarkName = "parts";
/// A destination that does not exist is put together under this name, and so appears in one rename.
constexpr std::string_view assemblyName = "whole";
constexpr std::chrono::milliseconds lockRetryInterval(20);

/// Without a closing "/" or "/.".
fs::path trimmedPath(fs::path path)
{
    while (path.has_relative_path() && path.has_parent_path() &&
           (!path.has_filename() || path.filename() == "."))
        path = path.parent_path();
    return path;
}

/// An existing folder may be a mount point, and a rename cannot cross one.
fs::path workFolderOf(const fs::path& destination)
{
    const fs::path beside = fs::path(destination).concat(partialMark);
    return !isTaken(destination) || shareFileSystem(beside, destination)
               ? beside
               : destination / fmt::format("output{}", partialMark);
}

bool isStillLinked(const SystemFile& file)
{
    std::error_code error;
    const FileStatus status = file.status(error);
    return !error && !status.isDeleted;
}

/// Returns nothing if another process holds the lock, or held it and has deleted the file.
std::optional<SystemFile> lockFile(const fs::path& path, LockMode mode)
{
    std::error_code error;
    SystemFile file = SystemFile::openToLock(path, error);
    if (error)
        throw outputError("Cannot write {}: {}.", path.string(), error.message());
    error = file.tryLock(mode);
    if (error == std::errc::operation_would_block)
        return std::nullopt;
    // Any other failure means that the file system has no locks. Only a job in parts needs them.
    if (error && mode == LockMode::Shared)
        throw outputError("Cannot lock {}, as --part must: {}.", path.string(), error.message());
    return isStillLinked(file) ? std::optional(std::move(file)) : std::nullopt;
}

SystemFile waitForLock(const fs::path& path)
{
    for (;;) {
        if (std::optional<SystemFile> lock = lockFile(path, LockMode::Exclusive))
            return std::move(*lock);
        std::this_thread::sleep_for(lockRetryInterval);
    }
}

bool isFinishedData(fs::path file)
{
    return file.extension() == ".data" && isTaken(file.replace_extension(".done"));
}

bool holdsFinishedData(const fs::path& folder)
{
    return std::ranges::any_of(folderEntries(folder), isFinishedData);
}

bool isHexNumber(std::string_view text)
{
    return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// writeWholeFile() stages files, and NFS renames those that are deleted while they are open.
bool isPassingName(std::string_view name)
{
    return name.starts_with(partialMark) || name.starts_with(".nfs");
}

bool isJobName(std::string_view name)
{
    constexpr std::size_t digits = 16;
    return name.size() == (2 * digits) + 1 && name[digits] == '-' && isHexNumber(name.substr(0, digits)) &&
           isHexNumber(name.substr(digits + 1));
}

bool isFileOfJob(const fs::path& file)
{
    return file.filename() == partsMarkName || isPassingName(file.filename().string()) ||
           (isHexNumber(file.stem().string()) &&
            isAmong(file.extension().string(), {".data", ".done", ".lock"}));
}

/// The entry of a work folder, or a file in it, if no run of quantloupe makes one of that name.
std::optional<fs::path> findForeignFile(const fs::path& entry)
{
    const std::string name = entry.filename().string();
    if (!isJobName(name)) {
        const bool isOurs =
            isAmong(name, {lockName, joiningName, assemblyName, "moves"}) || isPassingName(name) ||
            (name.starts_with(replacedPrefix) && isHexNumber(name.substr(replacedPrefix.size())));
        return isOurs ? std::nullopt : std::optional(entry);
    }
    if (std::error_code gone; fs::is_symlink(entry, gone))
        return std::nullopt;
    const std::vector<fs::path> files = folderEntries(entry);
    const auto foreign = std::ranges::find_if_not(files, isFileOfJob);
    return foreign == files.end() ? std::nullopt : std::optional(*foreign);
}

} // namespace

WorkFolder::WorkFolder(const fs::path& destination, const WorkKey& key, bool isOneFile)
    : m_isOneFile(isOneFile), m_destination(trimmedPath(destination)),
      m_path(isOneFile ? fs::path(m_destination).concat(partialMark) : workFolderOf(m_destination)),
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
    if (m_isOneFile)
        return findFinishedStretches(sizes);
    const auto arrived = isCommitted() ? std::vector<MoveJournal::Move>() : journal().arrived();
    std::vector<bool> finished;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        std::error_code absent;
        const std::string name = dataName(index);
        const bool hasData = fs::file_size(m_path / name, absent) == sizes[index] ||
                             std::ranges::find(arrived, name, &MoveJournal::Move::other) != arrived.end();
        finished.push_back(hasData && isTaken(recordPath(index)));
    }
    return finished;
}

std::vector<bool> WorkFolder::findFinishedStretches(std::span<const std::uint64_t> sizes) const
{
    std::error_code absent;
    const std::uint64_t size = fs::file_size(dataPath(0), absent);
    std::vector<bool> finished(sizes.size());
    if (absent || size > std::reduce(sizes.begin(), sizes.end()))
        return finished;
    std::uint64_t end = 0;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        end += sizes[index];
        if (end > size || !isTaken(recordPath(index)))
            break;
        finished[index] = true;
    }
    return finished;
}

std::uint64_t WorkFolder::bytesHeld() const
{
    std::uint64_t bytes = 0;
    for (const fs::path& job : folderEntries(m_path)) {
        for (const fs::path& file : folderEntries(job)) {
            if (const std::optional<FileStatus> status = statusWithoutFollowing(file))
                bytes += status->bytesOnDisk;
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

void WorkFolder::refuseForeignFiles() const
{
    if (std::error_code absent; fs::is_symlink(m_path, absent))
        return; // Locking refuses the link.
    for (const fs::path& entry : folderEntries(m_path)) {
        if (const std::optional<fs::path> foreign = findForeignFile(entry)) {
            throw outputError(
                "Cannot write {}: its work folder holds {}, which quantloupe did not put there. "
                "Move that away, or choose another output.",
                m_destination.string(), foreign->string());
        }
    }
}

void WorkFolder::refuseOtherParts(bool isPart) const
{
    for (const fs::path& entry : folderEntries(m_path)) {
        const bool isOfParts = isTaken(entry / partsMarkName);
        const bool clashes =
            isPart ? isOfParts || holdsFinishedData(entry) : isOfParts && holdsFinishedData(entry);
        if (clashes && entry.filename() != m_job) {
            throw outputError("{} holds the unfinished work of a job with another input, other options or "
                              "another version of quantloupe; finish that job, or delete the folder.",
                              m_path.string());
        }
    }
}

SystemFile WorkFolder::lockFolder(LockMode mode) const
{
    whileWriting(m_destination, [&] {
        if (fs::is_symlink(m_path))
            throw outputError("Cannot write {}: {} is a link.", m_destination.string(), m_path.string());
        fs::create_directories(m_path);
    });
    std::optional<SystemFile> lock = lockFile(m_path / lockName, mode);
    if (!lock)
        throw outputError("Another run is writing {}; wait for it, or stop it.", m_destination.string());
    return std::move(*lock);
}

void WorkFolder::acquire()
{
    SystemFile lock = lockFolder(LockMode::Exclusive);
    refuseOtherParts(false);
    if (!isCommitted())
        undoCommit();
    m_lock.emplace(std::move(lock));
}

void WorkFolder::join()
{
    m_sharedLock.emplace(lockFolder(LockMode::Shared));
    // Two jobs that start together must not both find the folder free, nor both be refused.
    const SystemFile turn = waitForLock(m_path / joiningName);
    refuseOtherParts(true);
    whileWriting(m_destination, [&] {
        if (fs::is_symlink(m_path / m_job))
            fs::remove(m_path / m_job);
        fs::create_directory(m_path / m_job);
    });
    if (!isTaken(m_path / m_job / partsMarkName))
        writeWholeFile(m_path / m_job / partsMarkName, "");
}

std::optional<SystemFile> WorkFolder::reserve(std::size_t index, const std::string& name) const
{
    if (!m_sharedLock)
        return std::nullopt;
    std::optional<SystemFile> lock =
        lockFile(recordPath(index).replace_extension(".lock"), LockMode::Exclusive);
    if (!lock) {
        throw outputError("Another run is writing {}; each part must run once, and all with the same N.",
                          (m_destination / name).string());
    }
    return lock;
}

bool WorkFolder::takeOverIfFinished(std::span<const std::uint64_t> sizes, const std::stop_token& stop)
{
    const auto isFinished = [&] { return std::ranges::all_of(findFinished(sizes), std::identity()); };
    // Each part marks its files before it looks, so of two that end together at least one sees them all.
    const bool mayBeLast = isFinished();
    std::optional<SystemFile> lock = std::move(m_sharedLock);
    m_sharedLock.reset();
    if (!lock || !mayBeLast)
        return false;
    lock->unlock();
    while (const std::error_code error = lock->tryLock(LockMode::Exclusive)) {
        if (error != std::errc::operation_would_block) {
            if (!isStillLinked(*lock))
                return false;
            throw outputError("Cannot lock {}: {}.", m_path.string(), error.message());
        }
        if (stop.stop_requested())
            throw Cancelled();
        std::this_thread::sleep_for(lockRetryInterval);
    }
    if (!isStillLinked(*lock) || !isFinished())
        return false; // Another has committed.
    if (!isCommitted())
        undoCommit();
    m_lock.emplace(std::move(*lock));
    return true;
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

void WorkFolder::discard(std::size_t index)
{
    whileWriting(m_destination, [&] {
        // After a power cut, an old record must not vouch for new data.
        if (fs::remove(recordPath(index)))
            syncFolder(m_path / m_job);
        fs::remove(m_path / dataName(index));
    });
}

OutputFile WorkFolder::create(std::size_t index, const std::string& name, fs::perms access)
{
    discard(index);
    if (!m_isOneFile)
        return {dataPath(index), (m_destination / name).string(), access};
    // The record of the next stretch may be of data that has been lost since.
    discard(index + 1);
    return index == 0 ? OutputFile(dataPath(0), m_destination.string(), access)
                      : OutputFile::reopen(dataPath(0));
}

void WorkFolder::markFinished(std::size_t index, std::string_view record)
{
    writeWholeFile(recordPath(index), record);
    syncFolder(m_path / m_job);
}

std::string WorkFolder::recordOf(std::size_t index) const
{
    const auto file = openFile(recordPath(index));
    return file->readText(0, file->size());
}

void WorkFolder::commit(std::span<const std::string> names, const Replacement& replacement,
                        const fs::path& asideName)
{
    using Kind = MoveJournal::Move::Kind;
    std::vector<MoveJournal::Move> moves;
    moves.reserve(replacement.discarded.size() + replacement.setAside.size() + names.size());
    for (const fs::path& name : replacement.discarded)
        moves.push_back({fmt::format("{}{}", replacedPrefix, moves.size()), name, Kind::Discard});
    for (const fs::path& name : replacement.setAside)
        moves.push_back({asideName / name, name, Kind::SetAside});
    for (std::size_t index = names.size(); index-- > 0;) {
        keepAsPrivateAs(dataPath(index), m_destination / names[index]);
        moves.push_back({dataName(index), names[index]});
    }
    try {
        const bool isNew = !isTaken(m_destination);
        if (isNew)
            whileWriting(m_destination, [&] { fs::create_directory(m_path / assemblyName); });
        journal().perform(std::move(moves));
        if (isNew) {
            whileWriting(m_destination, [&] { fs::rename(m_path / assemblyName, m_destination); });
            syncFolder(m_path / "..");
        }
    } catch (const Error&) {
        undoCommit();
        throw;
    }
}

void WorkFolder::commitFile()
{
    keepAsPrivateAs(dataPath(0), m_destination);
    whileWriting(m_destination, [&] { fs::rename(dataPath(0), m_destination); });
    syncFolder(m_path / "..");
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
        if (isFileOfJob(file) && file.extension() != ".done" && file.filename() != partsMarkName &&
            !isFinishedData(file))
            fs::remove(file);
    }
    for (const fs::path& entry : folderEntries(m_path)) {
        if (entry.filename() != lockName && !holdsFinishedData(entry) && !findForeignFile(entry))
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
