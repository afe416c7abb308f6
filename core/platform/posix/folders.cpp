#include "core/platform/folders.h"

#include "core/platform/posix/last_error.h"

#include <quantloupe/error.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace quantloupe {

std::error_code checkFolderIsWritable(const std::filesystem::path& folder)
{
    return access(folder.c_str(), W_OK | X_OK) == 0 ? std::error_code() : lastSystemError();
}

std::error_code flushFolderToDisk(const std::filesystem::path& folder)
{
    const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return {};
    const std::error_code error =
        fsync(descriptor) != 0 && errno == EIO ? lastSystemError() : std::error_code();
    close(descriptor);
    return error;
}

void removeFolderIfEmpty(const std::filesystem::path& folder)
{
    rmdir(folder.c_str());
}

bool shareFileSystem(const std::filesystem::path& a, const std::filesystem::path& b)
{
    struct stat first{};
    struct stat second{};
    return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

std::filesystem::path createPrivateTemporaryFolder()
{
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "quantloupe-XXXXXX";
    if (error || mkdtemp(path.data()) == nullptr) {
        const std::string cause = (error ? error : lastSystemError()).message();
        throw Error(Error::Kind::Output,
                    "Cannot make a temporary folder: " + cause + ". TMPDIR says where those go.");
    }
    return path;
}

} // namespace quantloupe
