#include "core/opening/hub_cache.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/hub/hub_settings.h"
#include "core/opening/model_files.h"

#include <algorithm>

namespace quantloupe {
namespace {

constexpr std::string_view modelFolderPrefix = "models--";

/// "owner/name" for the folder "models--owner--name", else "".
std::string modelNameOf(const fs::path& folder)
{
    std::string name = folder.filename().string();
    if (!name.starts_with(modelFolderPrefix))
        return {};
    name.erase(0, modelFolderPrefix.size());
    if (const std::size_t dashes = name.find("--"); dashes != std::string::npos)
        name.replace(dashes, 2, "/");
    return name;
}

std::optional<fs::path> snapshotOf(const fs::path& model, const std::string& revision)
{
    std::error_code ignored;
    std::string commit = revision;
    const fs::path ref = model / "refs" / (revision.empty() ? "main" : revision);
    if (fs::is_regular_file(ref, ignored)) {
        const auto file = openFile(ref);
        commit = trimmed(file->readStart(256));
    }
    // A download by commit leaves no ref, and with one snapshot there is no doubt which is meant.
    std::vector<fs::path> snapshots = folderEntries(model / "snapshots");
    std::erase_if(snapshots,
                  [&](const fs::path& path) { return !path.filename().string().starts_with(commit); });
    return snapshots.size() == 1 ? std::optional(snapshots.front()) : std::nullopt;
}

} // namespace

fs::path hubCacheRoot()
{
    for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
        if (const fs::path root = pathFromEnvironment(variable); !root.empty())
            return root / "";
    }
    return huggingFaceHome() / "hub";
}

std::optional<fs::path> findCachedModel(const std::string& name)
{
    const std::size_t at = std::min(name.find('@'), name.size());
    const std::string model = name.substr(0, at);
    std::optional<fs::path> match;
    for (const fs::path& folder : folderEntries(hubCacheRoot())) {
        const std::string cached = modelNameOf(folder);
        if (!cached.empty() && (cached == model || (!match && lowercase(cached) == lowercase(model))))
            match = folder;
    }
    const std::vector<fs::path> snapshots =
        match ? folderEntries(*match / "snapshots") : std::vector<fs::path>();
    if (snapshots.empty())
        return std::nullopt;
    if (std::optional<fs::path> snapshot = snapshotOf(*match, name.substr(std::min(at + 1, name.size()))))
        return snapshot;
    throw inputError("The Hugging Face cache has {} of {}, but not that one; name one, such as {}@{}.",
                     countText(snapshots.size(), "revision"), model, model,
                     snapshots.front().filename().string());
}

std::optional<fs::path> mainSnapshotOf(const fs::path& folder)
{
    return modelNameOf(folder).empty() ? std::nullopt : snapshotOf(folder, "");
}

std::string cachedNameOf(const fs::path& folder)
{
    const fs::path parent = folder.parent_path();
    const std::string model = parent.filename() == "snapshots" ? modelNameOf(parent.parent_path()) : "";
    return model.empty() ? modelNameOf(folder) : model + '@' + folder.filename().string().substr(0, 8);
}

std::vector<CachedModel> cachedModels()
{
    std::vector<CachedModel> models;
    for (const fs::path& folder : folderEntries(hubCacheRoot())) {
        CachedModel model{modelNameOf(folder)};
        try {
            for (const ComponentFiles& component :
                 model.name.empty() ? std::vector<ComponentFiles>() : locateModel(folder).components) {
                for (const fs::path& file : component.weights)
                    model.bytes += openFile(file)->size();
            }
        } catch (const Error&) {
            continue; // Only a tokenizer, or an unfinished download.
        }
        if (model.bytes > 0)
            models.push_back(std::move(model));
    }
    return models;
}

} // namespace quantloupe
