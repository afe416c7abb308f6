#include "core/opening/model_files.h"

#include "core/base/file_tree.h"
#include "core/base/json.h"
#include "core/base/read_obstacle.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/containers/gguf.h"
#include "core/hub/hub_tree.h"
#include "core/opening/folder_survey.h"
#include "core/opening/hub_cache.h"
#include "core/platform/folders.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace quantloupe {
namespace {

/// A folder's names by their lower case, so that thousands of shards cost one listing.
class ShardFinder {
public:
    explicit ShardFinder(fs::path folder) : m_folder(std::move(folder))
    {
        for (const fs::path& entry : folderEntries(m_folder.empty() ? "." : m_folder))
            m_names.emplace(lowerName(entry), entry.filename().string());
    }

    const std::string& actualName(const std::string& name) const
    {
        const auto match = m_names.find(lowercase(name));
        return match == m_names.end() || !isAbsent(m_folder / name) ? name : match->second;
    }

private:
    fs::path m_folder;
    std::map<std::string, std::string> m_names;
};

void requireEveryFile(const ComponentFiles& component)
{
    std::vector<fs::path> absent;
    std::ranges::copy_if(component.weights, std::back_inserter(absent), isAbsent);
    if (absent.empty())
        return;
    const std::string hint = downloadHint(absent.front());
    if (component.lister.empty())
        throw inputError("{} is a link to a file that is missing.{}", absent.front().string(), hint);
    throw inputError("{} {} missing; {} calls for {}.{}", fileNamesText(absent),
                     absent.size() == 1 ? "is" : "are", component.lister.string(),
                     countText(component.weights.size(), "file"), hint);
}

ComponentFiles indexedShards(const fs::path& indexFile)
{
    ComponentFiles component{
        .indexFile = indexFile, .index = readShardIndex(*openFile(indexFile)), .lister = indexFile};
    const ShardFinder finder(indexFile.parent_path());
    std::map<std::string, std::string> actualNames;
    for (auto& [tensor, shard] : component.index) {
        const auto [known, isNew] = actualNames.try_emplace(shard);
        if (actualNames.size() > maxShards)
            throw readObstacle("{} names more than the limit of {} shards.", indexFile.string(),
                               countText(maxShards));
        if (isNew)
            known->second = finder.actualName(shard);
        shard = known->second;
    }
    for (const auto& entry : actualNames)
        component.weights.push_back(indexFile.parent_path() / entry.second);
    std::ranges::sort(component.weights);
    component.weights.erase(std::unique(component.weights.begin(), component.weights.end()),
                            component.weights.end());
    return component;
}

ComponentFiles numberedShards(const fs::path& file, const ShardName& shard)
{
    if (shard.count > maxShards) {
        throw readObstacle("{} is one of {} shards, past the limit of {}.", file.string(),
                           countText(shard.count), countText(maxShards));
    }
    // gpt-oss numbers its shards from 0, up to and including the count.
    const ShardFinder finder(file.parent_path());
    ComponentFiles component{.lister = file};
    for (int number = file.filename() == shard.numbered(0) ? 0 : 1; number <= shard.count; ++number)
        component.weights.push_back(file.parent_path() / finder.actualName(shard.numbered(number)));
    return component;
}

void addPart(ModelFiles& model, ComponentFiles component, const fs::path& folder, std::string prefix = {})
{
    const std::optional<ShardName> shard = parseShardName(component.weights.front());
    if (!component.index.empty() && shard && std::ssize(component.weights) < shard->count) {
        model.notes.push_back(
            {FindingCode::UnindexedShards, Severity::Warning, std::nullopt,
             fmt::format("{} names only {} of {} shards; the tensors in the others are left out.",
                         component.indexFile.filename().string(), component.weights.size(), shard->count)});
    }
    component.folder = folder;
    component.prefix = std::move(prefix);
    model.components.push_back(std::move(component));
}

ComponentFiles partFrom(const fs::path& chosen)
{
    if (hasShardIndexName(chosen))
        return indexedShards(chosen);
    if (const std::optional<ShardName> shard = parseShardName(chosen))
        return numberedShards(chosen, *shard);
    return {.weights = {chosen}};
}

/// The likeliest of a folder's models. Shards stand in for an index that is damaged, if that is reported.
ComponentFiles likeliestPart(ModelFiles& model, const std::vector<fs::path>& candidates, OnDamage onDamage)
{
    try {
        return partFrom(candidates.front());
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        const auto shard = std::ranges::find_if(
            candidates, [](const fs::path& file) { return parseShardName(file).has_value(); });
        if (onDamage == OnDamage::Refuse || shard == candidates.end())
            throw inputError("{}{}", error.what(), model.alternatives);
        model.notes.push_back({FindingCode::DamagedFile, Severity::Error, std::nullopt, error.what()});
        return partFrom(*shard);
    }
}

void noteOtherModels(ModelFiles& model, std::vector<fs::path> candidates)
{
    const fs::path chosen = candidates.front();
    const std::set<fs::path> opened(model.components.back().weights.begin(),
                                    model.components.back().weights.end());
    std::erase_if(candidates, [&](const fs::path& file) { return file == chosen || opened.contains(file); });
    const auto stray = std::ranges::find_if(candidates, [&](const fs::path& file) {
        return lowerName(file) + ".index.json" == lowerName(chosen) && lowerName(file).starts_with("model.");
    });
    if (stray != candidates.end()) {
        model.notes.push_back(
            {FindingCode::StrayWeights, Severity::Warning, std::nullopt,
             fmt::format("{} lies beside the shards of {}, which were opened. transformers would load that "
                         "file instead of the shards.",
                         stray->filename().string(), chosen.filename().string())});
        candidates.erase(stray);
    }
    if (!candidates.empty()) {
        model.notes.push_back(
            {FindingCode::SeveralModels, Severity::Note, std::nullopt,
             fmt::format("Opened {}. The folder also holds {}; give a file's path to open that.",
                         chosen.filename().string(), fileNamesText(candidates))});
    }
}

std::vector<fs::path> subfoldersWithModels(const fs::path& folder)
{
    std::vector<fs::path> subfolders = folderEntries(folder);
    std::erase_if(subfolders, [](const fs::path& entry) {
        return lowerName(entry).starts_with('.') || (modelsIn(entry).empty() && onnxModelsIn(entry).empty());
    });
    return subfolders;
}

/// The single files that often lie on top of a pipeline repeat its components.
bool locatePipeline(ModelFiles& model, const fs::path& folder, OnDamage onDamage)
{
    const fs::path listing = inAnyCase(folder / "model_index.json");
    if (isAbsent(listing))
        return false;
    const Config named = readConfig(listing);
    std::vector<fs::path> components;
    std::vector<fs::path> weightless;
    for (const fs::path& entry : folderEntries(folder)) {
        if (configMember(named, entry.filename().string()).is_null())
            continue;
        if (const std::vector<fs::path> candidates = modelsIn(entry); !candidates.empty()) {
            components.push_back(entry);
            addPart(model, likeliestPart(model, candidates, onDamage), entry,
                    entry.filename().string() + '.');
        } else if (!isAbsent(inAnyCase(entry / "config.json"))) {
            weightless.push_back(entry);
        }
    }
    if (components.empty())
        return false;
    if (!weightless.empty()) {
        model.notes.push_back(
            {FindingCode::MissingComponent, Severity::Warning, std::nullopt,
             fmt::format("These components have a config and no weights: {}.", fileNamesText(weightless))});
    }

    const std::vector<fs::path> onTop = modelsIn(folder);
    model.notes.push_back(
        {FindingCode::Pipeline, Severity::Note, std::nullopt,
         fmt::format("Opened the diffusers components {} as one model, with their names as prefixes; "
                     "give the path of one{} to open it alone.",
                     fileNamesText(components),
                     onTop.empty() ? "" : ", or of " + fileNamesText(onTop) + ",")});
    return true;
}

Error noModelIn(const fs::path& folder)
{
    std::error_code error;
    listFolder(folder, error);
    if (error && !isRemote(folder))
        return inputError("Cannot open {}: {}.", folder.string(), error.message());
    if (const std::vector<fs::path> inner = subfoldersWithModels(folder); !inner.empty())
        return inputError("{} holds no checkpoint itself; give one of its folders: {}.", folder.string(),
                          fileNamesText(inner));
    return inputError("{} holds no checkpoint in a format that quantloupe reads.{}", folder.string(),
                      downloadHint(folder / "model"));
}

/// Several files are variants or parts of a model, and none of them is likelier than another.
void locateOnnx(ModelFiles& model, const fs::path& folder)
{
    const std::vector<fs::path> files = onnxModelsIn(folder);
    if (files.empty())
        throw noModelIn(folder);
    const fs::path place = files.front().parent_path();
    if (files.size() > 1) {
        constexpr std::size_t mostNamed = 60;
        std::string names;
        for (const fs::path& file : std::span(files).first(std::min(files.size(), mostNamed)))
            names.append(names.empty() ? "" : ", ").append(excerpt(file.filename().string()));
        throw inputError("{} holds {} ONNX models; give the path of one: {}{}.", place.string(),
                         countText(files.size()), names, files.size() > mostNamed ? " and others" : "");
    }
    model.folder.clear();
    addPart(model, {.weights = files}, place);
}

void locateInFolder(ModelFiles& model, const fs::path& folder, OnDamage onDamage)
{
    model.folder = folder;
    if (locatePipeline(model, folder, onDamage))
        return;
    const std::vector<fs::path> candidates = modelsIn(folder);
    if (candidates.empty()) {
        locateOnnx(model, folder);
        return;
    }
    std::vector<fs::path> others(candidates.begin() + 1, candidates.end());
    std::erase_if(others, [](const fs::path& file) { return parseShardName(file).has_value(); });
    if (!others.empty()) {
        model.alternatives =
            fmt::format(" The folder also holds {}; give a file's path to open that.", fileNamesText(others));
    }
    addPart(model, likeliestPart(model, candidates, onDamage), folder);
    noteOtherModels(model, candidates);
}

/// llama.cpp is given one part too. And shards that are not what their folder opens have no other name.
bool standsForItsSet(const std::shared_ptr<const ByteSource>& file, const ShardName& shard,
                     const fs::path& folder)
{
    if (looksLikeGguf(file->readStart(4), file))
        return true;
    const std::vector<fs::path> models = modelsIn(folder);
    if (models.empty())
        return false;
    const auto isOfSet = [&](const fs::path& other) {
        const std::optional<ShardName> name = parseShardName(other);
        return name && name->before == shard.before && name->after == shard.after;
    };
    try {
        return std::ranges::none_of(partFrom(models.front()).weights, isOfSet);
    } catch (const TransferError&) {
        throw;
    } catch (const Error&) {
        return false; // One sound shard of a broken model still opens.
    }
}

void locateFromFile(ModelFiles& model, const fs::path& path, OnDamage onDamage)
{
    const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
    if (lowerName(path) == "config.json" || lowerName(path) == "model_index.json") {
        locateInFolder(model, folder, onDamage);
        return;
    }
    const auto file = openFile(path);
    const std::optional<ShardName> shard = parseShardName(path);
    ComponentFiles component{.weights = {path}};
    if (looksLikeShardIndex(*file) && !hasContainerExtension(path)) {
        component = indexedShards(path);
    } else if (shard && standsForItsSet(file, *shard, folder)) {
        component = numberedShards(path, *shard);
    } else if (shard && shard->count > 1) {
        component.isLoneShard = true;
        model.notes.push_back({FindingCode::LoneShard, Severity::Note, std::nullopt,
                               fmt::format("{} is one shard of {}; give its folder to open them all.",
                                           path.filename().string(), shard->count)});
    }
    if (!component.index.empty() || lowerName(path) == "model.safetensors" ||
        lowerName(path) == "pytorch_model.bin")
        model.folder = folder;
    addPart(model, std::move(component), folder);
}

Error notFound(const std::string& name, const std::error_code& error)
{
    if (error && error != std::errc::no_such_file_or_directory)
        return inputError("Cannot open {}: {}.", name, error.message());
    if (std::error_code ignored; fs::is_symlink(name, ignored))
        return inputError("{} is a link to a file that is missing.{}", name, downloadHint(name));
    const bool couldBeHubName = std::ranges::count(name, '/') == 1 && !name.starts_with('.') &&
                                !name.starts_with('-') && !name.ends_with('/') &&
                                !fs::path(name).has_root_path() && !hasContainerExtension(name);
    if (couldBeHubName) {
        return inputError(
            "{} is neither a path nor a model in the Hugging Face cache; `hf download {}` fetches one.", name,
            shellWord(name));
    }
    return inputError("There is no file or folder \"{}\".", name);
}

} // namespace

fs::path locateOnHub(const std::string& name)
{
    const HubName parsed = parseHubName(name);
    fs::path path = inAnyCase(mountHubModel(parsed));
    if (isAbsent(path))
        throw inputError("Cannot read {}: the model has no such file or folder.", name);
    return path;
}

bool isAbsent(const fs::path& file)
{
    return entryKindOf(file) == EntryKind::Absent;
}

std::string downloadHint(const fs::path& absent)
{
    // A download in the cache shows as a link with nothing behind it, or as a partial blob.
    std::error_code ignored;
    const auto isPartial = [](const fs::path& blob) { return blob.extension() == ".incomplete"; };
    const bool isUnfinished =
        fs::is_symlink(absent, ignored) ||
        std::ranges::any_of(folderEntries(absent.parent_path() / "../../blobs"), isPartial);
    return isUnfinished ? " The download is unfinished; run it again." : "";
}

ModelFiles locateModel(const std::string& name, OnDamage onDamage)
{
    ModelFiles model;
    fs::path path = name;
    std::error_code error;
    if (isHubName(name)) {
        path = locateOnHub(name);
        model.title = parseHubName(name).title();
    } else if (fs::exists(path, error)) {
        fs::path whole = fs::absolute(path).lexically_normal();
        whole = whole.has_filename() ? whole : whole.parent_path();
        const std::string cachedName = cachedNameOf(whole);
        model.title = cachedName.empty() ? whole.filename().string() : cachedName;
        if (const std::optional<fs::path> snapshot = mainSnapshotOf(whole))
            path = *snapshot;
    } else if (const std::optional<fs::path> snapshot = findCachedModel(name)) {
        path = *snapshot;
        model.title = name;
    } else {
        throw notFound(name, error);
    }
    if (entryKindOf(path) == EntryKind::Folder)
        locateInFolder(model, path, onDamage);
    else
        locateFromFile(model, path, onDamage);
    if (onDamage == OnDamage::Refuse) {
        try {
            std::ranges::for_each(model.components, requireEveryFile);
        } catch (const Error& absence) {
            throw inputError("{}{}", absence.what(), model.alternatives);
        }
    }
    return model;
}

} // namespace quantloupe
