#pragma once

// Where the paths of inputs lead: to this machine's files, or to a tree that is mounted from elsewhere. Code
// that looks at a model's files asks treeOf(path) and not `fs`, and then works on both.

#include "core/base/byte_source.h"
#include "core/base/read_obstacle.h"

namespace quantloupe {

/// Remote bytes did not arrive. That says nothing of the file, so it must never pass for absence or damage.
class TransferError : public ReadObstacle {
public:
    using ReadObstacle::ReadObstacle;
};

template <typename... Args>
TransferError transferError(fmt::format_string<Args...> text, Args&&... args)
{
    return TransferError(fmt::format(text, std::forward<Args>(args)...));
}

enum class EntryKind : std::uint8_t { Absent, File, Folder, Other };

/// Each function takes a whole path, and follows links. Only open() throws.
class FileTree {
public:
    virtual ~FileTree() = default;

    virtual EntryKind kindOf(const fs::path& path) const = 0;
    /// 0 unless it is a file.
    virtual std::uint64_t sizeOf(const fs::path& path) const = 0;
    /// In any order; none if the folder cannot be listed.
    virtual std::vector<fs::path> entriesOf(const fs::path& folder) const = 0;
    /// The same for all paths that lead to one entry. Empty if it is absent.
    virtual fs::path realPathOf(const fs::path& path) const = 0;
    /// The SHA-256 or git hash that the tree's listing has for a file; empty if there is none.
    virtual std::string listedHashOf(const fs::path& /*file*/) const { return {}; }
    virtual std::shared_ptr<const ByteSource> open(const fs::path& file) const = 0;
};

/// From now on, `root` and the paths below it lead to `tree`, which never changes. A root is spelled as a
/// URL. It replaces an earlier tree at the same root.
void mountTree(const std::string& root, std::shared_ptr<const FileTree> tree);
/// Never null.
std::shared_ptr<const FileTree> treeOf(const fs::path& path);
bool isRemote(const fs::path& path);

EntryKind entryKindOf(const fs::path& path);
fs::path realPathOf(const fs::path& path);

// For those who implement a tree.

std::shared_ptr<const ByteSource> openLocalFile(const fs::path& path);
/// Shows what was read to this thread's ReadObserver, if it has one.
void showToReadObserver(const ByteSource& file, std::uint64_t offset, std::span<const std::byte> bytes);

} // namespace quantloupe
