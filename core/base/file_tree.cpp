#include "core/base/file_tree.h"

#include "core/base/text.h"
#include "core/platform/folders.h"

#include <map>
#include <mutex>

namespace quantloupe {
namespace {

class LocalTree final : public FileTree {
public:
    EntryKind kindOf(const fs::path& path) const override
    {
        std::error_code ignored;
        const fs::file_status status = fs::status(path, ignored);
        if (!fs::exists(status))
            return EntryKind::Absent;
        if (fs::is_directory(status))
            return EntryKind::Folder;
        return fs::is_regular_file(status) ? EntryKind::File : EntryKind::Other;
    }

    std::uint64_t sizeOf(const fs::path& path) const override
    {
        std::error_code error;
        const std::uintmax_t size = fs::file_size(path, error);
        return error ? 0 : size;
    }

    std::vector<fs::path> entriesOf(const fs::path& folder) const override
    {
        std::error_code ignored;
        return listFolder(folder, ignored);
    }

    fs::path realPathOf(const fs::path& path) const override
    {
        std::error_code ignored;
        return fs::canonical(path, ignored);
    }

    std::shared_ptr<const ByteSource> open(const fs::path& file) const override
    {
        return openLocalFile(file);
    }
};

class MountTable {
public:
    static MountTable& instance()
    {
        static MountTable table;
        return table;
    }

    void add(const std::string& root, std::shared_ptr<const FileTree> tree)
    {
        const std::scoped_lock lock(m_mutex);
        m_trees[root + '/'] = std::move(tree);
    }

    /// Null for a path of this machine.
    std::shared_ptr<const FileTree> find(const fs::path& path)
    {
        const std::string text = path.string() + '/';
        if (!contains(text, "://"))
            return nullptr;
        const std::scoped_lock lock(m_mutex);
        for (const auto& [root, tree] : m_trees) {
            if (text.starts_with(root))
                return tree;
        }
        return nullptr;
    }

private:
    std::mutex m_mutex;
    std::map<std::string, std::shared_ptr<const FileTree>> m_trees;
};

} // namespace

void mountTree(const std::string& root, std::shared_ptr<const FileTree> tree)
{
    MountTable::instance().add(root, std::move(tree));
}

std::shared_ptr<const FileTree> treeOf(const fs::path& path)
{
    static const std::shared_ptr<const FileTree> local = std::make_shared<LocalTree>();
    const std::shared_ptr<const FileTree> mounted = MountTable::instance().find(path);
    return mounted ? mounted : local;
}

bool isRemote(const fs::path& path)
{
    return MountTable::instance().find(path) != nullptr;
}

EntryKind entryKindOf(const fs::path& path)
{
    return treeOf(path)->kindOf(path);
}

fs::path realPathOf(const fs::path& path)
{
    return treeOf(path)->realPathOf(path);
}

std::shared_ptr<const ByteSource> openFile(const fs::path& path)
{
    return treeOf(path)->open(path);
}

} // namespace quantloupe
