#include "core/checks/files/blob_hashes.h"

#include "core/base/file_tree.h"
#include "core/base/read_obstacle.h"
#include "core/base/read_scope.h"
#include "core/base/sha256.h"
#include "core/hub/read_ahead.h"
#include "core/opening/file_names.h"
#include "core/scheduling/scheduler.h"

#include <fmt/format.h>

#include <array>
#include <set>

namespace quantloupe {
namespace {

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

/// The file of the repository that a local one is a copy of. A file that `against` names stands for a
/// checkpoint's only file of weights, which may have been renamed.
fs::path counterpartOf(const fs::path& file, const Checkpoint& checkpoint, const fs::path& against)
{
    const bool namesFile = entryKindOf(against) == EntryKind::File;
    if (namesFile && checkpoint.files.size() == 1 && file == checkpoint.files.front())
        return against;
    const fs::path name = checkpoint.folder.empty()
                              ? file.filename()
                              : fs::absolute(file).lexically_normal().lexically_relative(
                                    fs::absolute(checkpoint.folder).lexically_normal());
    return inAnyCase((namesFile ? against.parent_path() : against) / name);
}

/// Nothing if there is a hash for every file of weights.
std::optional<Finding> unverifiedWeights(const Checkpoint& checkpoint, const fs::path& against)
{
    std::vector<fs::path> files = checkpoint.files;
    std::erase_if(files,
                  [&](const fs::path& file) { return !expectedHashOf(file, checkpoint, against).empty(); });
    const bool isOfHub = !against.empty() || (!files.empty() && isRemote(files.front()));
    if (files.size() == checkpoint.files.size()) {
        const std::string cause =
            isOfHub ? "the Hub lists no hash for " + fileNamesText(files)
                    : "they are not in a Hugging Face cache, so there is no hash to compare with";
        return Finding{FindingCode::HashesUnverified, Severity::Error, std::nullopt,
                       fmt::format("No weights of {} were verified: {}.", checkpoint.title, cause)};
    }
    if (files.empty())
        return std::nullopt;
    return Finding{FindingCode::HashesUnverified, Severity::Warning, std::nullopt,
                   fmt::format("The {} has no hash for {}, so only the other files were verified.",
                               isOfHub ? "Hub" : "Hugging Face cache", fileNamesText(files))};
}

struct HashedFile {
    fs::path path;
    std::string hash;
    bool isListed = false; ///< The hash is from the Hub's listing, and not from the cache.
};

std::optional<Finding> verifyBlob(const HashedFile& blob,
                                  const std::function<void(std::uint64_t)>& afterBytes)
{
    const auto& [file, name, isListed] = blob;
    const bool isGitObject = name.size() == sha1Digits;
    try {
        const auto source = openFile(file);
        // A hash takes a file from its start to its end, which is not the order of the tensors.
        const auto ahead =
            std::make_shared<const ReadAhead>(source->locate(0, source->size(), source->size()));
        const ReadScope scope(ReadContext{ReadScope::current().stop, ahead});
        const std::string hash = (isGitObject ? gitHashOf : sha256Of)(*source, afterBytes);
        if (hash == name)
            return std::nullopt;
        return Finding{FindingCode::HashMismatch,
                       Severity::Error,
                       std::nullopt,
                       fmt::format("{} has the {} {}, but {} {}.", file.string(),
                                   isGitObject ? "git hash" : "SHA-256", hash,
                                   isListed ? "the Hub lists" : "the cache keeps it as", name),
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
std::vector<HashedFile> blobsOf(const Checkpoint& checkpoint, const fs::path& against)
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
    std::vector<HashedFile> blobs;
    std::set<std::pair<fs::path, std::string>> seen;
    for (const fs::path& file : files) {
        std::string hash = expectedHashOf(file, checkpoint, against);
        if (!hash.empty() && seen.emplace(realPathOf(file), hash).second)
            blobs.push_back({file, std::move(hash), !against.empty() || isRemote(file)});
    }
    return blobs;
}

} // namespace

std::string expectedHashOf(const fs::path& file, const Checkpoint& checkpoint, const fs::path& against)
{
    if (!against.empty())
        return treeOf(against)->listedHashOf(counterpartOf(file, checkpoint, against));
    return isRemote(file) ? treeOf(file)->listedHashOf(file) : blobName(file);
}

void verifyBlobHashes(const Checkpoint& checkpoint, const fs::path& against, const Execution& execution,
                      std::vector<Finding>& findings)
{
    if (std::optional<Finding> unverified = unverifiedWeights(checkpoint, against))
        findings.push_back(std::move(*unverified));
    const std::vector<HashedFile> blobs = blobsOf(checkpoint, against);
    std::vector<std::int64_t> sizes;
    Progress progress;
    for (const HashedFile& blob : blobs)
        progress.total += sizes.emplace_back(treeOf(blob.path)->sizeOf(blob.path));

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
