#include "core/platform/folders.h"

#include "core/platform/posix/last_error.h"

#include <quantloupe/error.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace quantloupe {

std::vector<fs::path> listFolder(const fs::path& folder, std::error_code& error)
{
    std::vector<fs::path> entries;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
         entry.increment(error))
        entries.push_back(entry->path());
    return entries;
}

std::error_code checkFolderIsWritable(const fs::path& folder)
{
    return access(folder.c_str(), W_OK | X_OK) == 0 ? std::error_code() : lastSystemError();
}

std::error_code checkNameIsUsable(const fs::path& file)
{
    struct stat status{};
    return lstat(file.c_str(), &status) != 0 && errno == ENAMETOOLONG ? lastSystemError() : std::error_code();
}

void keepAsPrivateAs(const fs::path& file, const fs::path& earlier)
{
    std::error_code ignored; // Some file systems have no modes.
    if (const fs::file_status status = fs::status(earlier, ignored); fs::exists(status)) {
        fs::permissions(file, ~status.permissions() & (fs::perms::group_all | fs::perms::others_all),
                        fs::perm_options::remove, ignored);
    }
}

std::error_code flushFolderToDisk(const fs::path& folder)
{
    const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return {};
    const std::error_code error =
        fsync(descriptor) != 0 && errno == EIO ? lastSystemError() : std::error_code();
    close(descriptor);
    return error;
}

void removeFolderIfEmpty(const fs::path& folder)
{
    rmdir(folder.c_str());
}

bool shareFileSystem(const fs::path& a, const fs::path& b)
{
    struct stat first{};
    struct stat second{};
    return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

fs::path createPrivateTemporaryFolder()
{
    std::error_code error;
    std::string path = fs::temp_directory_path(error) / "quantloupe-XXXXXX";
    if (error || mkdtemp(path.data()) == nullptr) {
        const std::string cause = (error ? error : lastSystemError()).message();
        throw Error(Error::Kind::Output,
                    "Cannot make a temporary folder: " + cause + ". TMPDIR says where those go.");
    }
    return path;
}

} // namespace quantloupe
