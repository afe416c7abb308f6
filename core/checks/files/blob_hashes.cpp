#include "core/checks/files/blob_hashes.h"

#include "core/base/read_obstacle.h"
#include "core/base/sha256.h"
#include "core/opening/file_names.h"
#include "core/scheduling/scheduler.h"

#include <fmt/format.h>

#include <array>
#include <set>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t sha256Digits = 64;
constexpr std::size_t sha1Digits = 40;

bool isNamedAsBlob(const fs::path& file)
{
    const std::string name = file.filename().string();
    std::error_code ignored;
    const fs::path folder = fs::absolute(file, ignored).parent_path();
    return (name.size() == sha256Digits || name.size() == sha1Digits) &&
           name.find_first_not_of("0123456789abcdef") == std::string::npos &&
           (folder.filename() == "blobs" || fs::canonical(folder, ignored).filename() == "blobs");
}

/// The name of the first blob that a path's links lead through; empty if there is none. A blob may link on
/// to a store that all models share, where the names are Xet hashes.
std::string blobName(fs::path file)
{
    std::error_code error;
    if (!fs::is_regular_file(file, error)) // So the links below come to an end.
        return "";
    while (!isNamedAsBlob(file)) {
        file = file.parent_path() / fs::read_symlink(file, error);
        if (error)
            return "";
    }
    return file.filename().string();
}

/// Nothing if the cache has a hash for every file of weights.
std::optional<Finding> unverifiedWeights(const Checkpoint& checkpoint)
{
    std::vector<fs::path> files = checkpoint.files;
    std::erase_if(files, isCacheBlob);
    if (files.size() == checkpoint.files.size()) {
        return Finding{FindingCode::HashesUnverified, Severity::Error, std::nullopt,
                       fmt::format("No weights of {} were verified: they are not in a Hugging Face cache, so "
                                   "there is no hash to compare with.",
                                   checkpoint.title)};
    }
    if (files.empty())
        return std::nullopt;
    return Finding{
        FindingCode::HashesUnverified, Severity::Warning, std::nullopt,
        fmt::format("The Hugging Face cache has no hash for {}, so only the other files were verified.",
                    fileNamesText(files))};
}

std::optional<Finding> verifyBlob(const fs::path& file, const std::function<void(std::uint64_t)>& afterBytes)
{
    const std::string name = blobName(file);
    const bool isGitObject = name.size() == sha1Digits;
    try {
        const std::string hash = (isGitObject ? gitHashOf : sha256Of)(*openFile(file), afterBytes);
        if (hash == name)
            return std::nullopt;
        return Finding{FindingCode::HashMismatch,
                       Severity::Error,
                       std::nullopt,
                       fmt::format("{} has the {} {}, but the cache keeps it as {}.", file.string(),
                                   isGitObject ? "git hash" : "SHA-256", hash, name),
                       name,
                       hash};
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        if (error.kind() != Error::Kind::Input)
            throw;
        return Finding{FindingCode::DamagedFile, Severity::Error, std::nullopt, error.what()};
    }
}

/// Other weights in the same folders are other models.
std::vector<fs::path> blobsOf(const Checkpoint& checkpoint)
{
    std::set<fs::path> folders;
    if (!checkpoint.folder.empty()) {
        folders.insert(checkpoint.folder);
        for (const fs::path& file : checkpoint.files)
            folders.insert(file.parent_path());
    }
    std::vector<fs::path> files = checkpoint.files;
    for (const fs::path& folder : folders) {
        std::ranges::copy_if(folderEntries(folder), std::back_inserter(files),
                             std::not_fn(hasContainerExtension));
    }
    std::set<std::string> seen{""};
    std::erase_if(files, [&](const fs::path& file) { return !seen.insert(blobName(file)).second; });
    return files;
}

} // namespace

bool isCacheBlob(const fs::path& file)
{
    return !blobName(file).empty();
}

void verifyBlobHashes(const Checkpoint& checkpoint, const Execution& execution,
                      std::vector<Finding>& findings)
{
    if (std::optional<Finding> unverified = unverifiedWeights(checkpoint))
        findings.push_back(std::move(*unverified));
    const std::vector<fs::path> blobs = blobsOf(checkpoint);
    std::vector<std::int64_t> sizes;
    Progress progress;
    for (const fs::path& blob : blobs) {
        std::error_code error;
        const std::uintmax_t size = fs::file_size(blob, error);
        progress.total += sizes.emplace_back(error ? 0 : size);
    }

    // A hash cannot be split, and the scheduler would report only whole files.
    Execution silent = execution;
    silent.onProgress = nullptr;
    Scheduler scheduler(silent, progress.total);
    std::mutex reporting;
    const auto afterBytes = [&](std::uint64_t bytes) {
        scheduler.throwIfStopped();
        const std::scoped_lock lock(reporting);
        progress.done += bytes;
        if (execution.onProgress)
            execution.onProgress(progress);
    };
    std::vector<std::optional<Finding>> outcomes(blobs.size());
    scheduler.run(sizes, [&](std::size_t begin, std::size_t end, ThreadState&) {
        for (std::size_t index = begin; index < end; ++index)
            outcomes[index] = verifyBlob(blobs[index], afterBytes);
    });
    for (std::optional<Finding>& outcome : outcomes) {
        if (outcome)
            findings.push_back(std::move(*outcome));
    }
}

} // namespace quantloupe
