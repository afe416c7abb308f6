#pragma once

// Where a checkpoint lies until it is whole, under names that no loader looks for:
//
//   out.quantloupe-partial/lock
//                         /JOB-INPUT/3.data    the output's fourth file
//                         /JOB-INPUT/3.done    what filling it found; there once the data is on the disk
//                         /JOB-INPUT/3.lock    held by the part that is filling it
//                         /JOB-INPUT/parts     there if the job is written in parts
//                         /moves               while the files get their names
//
// An output that is one file grows in 0.data, and has a .done for each of its stretches.
//
// Parts share `lock` while they write. A whole job, and the part that commits, has it alone.

#include "core/base/output.h"
#include "core/writing/move_journal.h"

#include <stop_token>

namespace quantloupe {

struct Replacement;

/// Digests of all that decides the bytes of the shards.
struct WorkKey {
    std::string job;
    std::string input;
};

/// Files are known by their index in the output. Nothing is changed on the disk before acquire() or join().
class WorkFolder {
public:
    WorkFolder(const fs::path& destination, const WorkKey& key, bool isOneFile = false);
    WorkFolder(const WorkFolder&) = delete;
    WorkFolder& operator=(const WorkFolder&) = delete;
    /// Removes all but the finished files that are still to be committed.
    ~WorkFolder();

    const fs::path& path() const { return m_path; }

    /// What a run that was killed in commit() has put into the destination.
    std::vector<fs::path> halfCommitted() const;
    /// For each of these sizes, whether that file is finished.
    std::vector<bool> findFinished(std::span<const std::uint64_t> sizes) const;
    /// What the folder takes on the disk.
    std::uint64_t bytesHeld() const;
    /// The key of finished files that are of no use to this job.
    std::optional<WorkKey> otherWork() const;

    /// Throws an output Error if the folder holds a file of the user's, as the folder is emptied in the end.
    void refuseForeignFiles() const;
    /// Throws an output Error rather than mix with, or discard, the work of another job, if either is in
    /// parts.
    void refuseOtherParts(bool isPart) const;

    /// As acquire(), but other parts of the job may join too.
    void join();
    /// Keeps a second copy of the same part off a file. Nothing is needed after acquire().
    std::optional<SystemFile> reserve(std::size_t index, const std::string& name) const;
    /// Leaves the other parts. True for the one that finds every file finished, which has then acquired.
    bool takeOverIfFinished(std::span<const std::uint64_t> sizes, const std::stop_token& stop);

    /// Keeps other runs out, and undoes half a commit. Throws an output Error if one is at work.
    void acquire();
    void discardOtherWork();
    void discardFinished();
    /// Leaves the other files alone, which other parts may be writing.
    void discard(std::size_t index);

    /// `name` is the one that it will have. For a later stretch of one file, opens that file again.
    OutputFile create(std::size_t index, const std::string& name, fs::perms access);
    fs::path dataPath(std::size_t index) const { return m_path / dataName(index); }
    /// To be called after OutputFile::finish().
    void markFinished(std::size_t index, std::string_view record);
    std::string recordOf(std::size_t index) const;

    /// Clears the destination as `replacement` says, and sets files aside in its subfolder `asideName`. Then
    /// gives each file its name, from the last to the first. If that fails, the destination is as it was.
    void commit(std::span<const std::string> names, const Replacement& replacement,
                const fs::path& asideName);
    /// For an output that is one file. It replaces the destination in one rename.
    void commitFile();

private:
    SystemFile lockFolder(LockMode mode) const;
    std::vector<bool> findFinishedStretches(std::span<const std::uint64_t> sizes) const;
    std::string dataName(std::size_t index) const;
    fs::path recordPath(std::size_t index) const;
    MoveJournal journal() const;
    bool isCommitted() const;
    void undoCommit();
    void tidy();

    bool m_isOneFile;
    fs::path m_destination;
    fs::path m_path;
    fs::path m_existingAncestor;
    std::string m_job; ///< The name of this job's subfolder.
    std::optional<SystemFile> m_lock;
    std::optional<SystemFile> m_sharedLock;
};

} // namespace quantloupe
