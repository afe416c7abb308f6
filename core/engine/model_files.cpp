#include "core/engine/model_files.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/container.h"
#include "core/engine/hub_cache.h"

#include <charconv>
#include <set>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

std::string lowerName(const fs::path& file)
{
    return lowercase(file.filename().string());
}

/// A file named like `model-00002-of-00004.safetensors`.
struct ShardName {
    std::string before; ///< "model-"
    std::string after;  ///< "-of-00004.safetensors"
    int count = 0;

    std::string numbered(int number) const { return fmt::format("{}{:05}{}", before, number, after); }
};

std::optional<ShardName> parseShardName(const fs::path& file)
{
    constexpr std::size_t digits = 5;
    const std::string name = file.filename().string();
    const std::size_t of = lowercase(name).rfind("-of-");
    if (of == std::string::npos || of < digits || name.find_first_not_of("0123456789", of - digits) != of)
        return std::nullopt;
    ShardName shard{name.substr(0, of - digits), name.substr(of)};
    std::from_chars(name.data() + of + 4, name.data() + name.size(), shard.count);
    return shard.count > 0 && shard.count < 100'000 ? std::optional(shard) : std::nullopt;
}

/// Lower is likelier to be the model: an index, then the usual name, and variants such as fp16 last.
std::pair<int, int> precedence(const fs::path& file)
{
    const std::string name = lowerName(file);
    const bool isIndex = hasShardIndexName(file);
    const auto dots = static_cast<int>(std::ranges::count(name, '.')) - (isIndex ? 2 : 0);
    const bool isUsual = name.starts_with("model.") || name.starts_with("model-0");
    return {(isUsual ? 0 : 3) + (isIndex ? 0 : 1) + (parseShardName(file) ? 1 : 0), dots};
}

/// The file that stands for each model in a folder, likeliest first.
std::vector<fs::path> modelsIn(const fs::path& folder)
{
    std::vector<fs::path> models;
    std::set<std::string> shardSets;
    for (const fs::path& file : folderEntries(folder)) {
        if (lowerName(file).starts_with('.') || !(hasContainerExtension(file) || hasShardIndexName(file)))
            continue;
        const std::optional<ShardName> shard = parseShardName(file);
        if (!shard || shardSets.insert(shard->numbered(0)).second)
            models.push_back(file);
    }
    std::ranges::stable_sort(models, {}, precedence);
    return models;
}

void addIndexedShards(ModelFiles& model, const fs::path& path)
{
    model.indexFile = path;
    model.index = readShardIndex(*openFile(path));
    std::set<std::string_view> shards;
    for (const auto& entry : model.index)
        shards.insert(entry.second);
    for (const std::string_view shard : shards)
        model.weights.push_back(path.parent_path() / shard);
}

void requireEveryShard(const ModelFiles& model, const fs::path& lister)
{
    std::vector<fs::path> absent = model.weights;
    std::error_code ignored;
    std::erase_if(absent, [&](const fs::path& shard) { return fs::exists(shard, ignored); });
    if (!absent.empty()) {
        const std::string others =
            absent.size() > 1 ? fmt::format(", as are {} more", absent.size() - 1) : "";
        throw inputError("{} is missing{}; {} calls for {}.", absent.front().string(), others,
                         lister.filename().string(), countText(model.weights.size(), "shard"));
    }
}

void noteOtherModels(ModelFiles& model, const std::vector<fs::path>& candidates)
{
    std::string others;
    std::size_t count = 0;
    for (const fs::path& file : std::span(candidates).subspan(1)) {
        if (std::ranges::find(model.weights, file) == model.weights.end() && ++count <= 5)
            others.append(others.empty() ? "" : ", ").append(file.filename().string());
    }
    if (count > 0) {
        model.notes.push_back(
            {"several-models", Severity::Note, std::nullopt,
             fmt::format("Opened {}. The folder also holds {}{}; give a file's path to open that.",
                         candidates.front().filename().string(), others, count > 5 ? " and more" : "")});
    }
}

void locateInFolder(ModelFiles& model, const fs::path& folder)
{
    const std::vector<fs::path> candidates = modelsIn(folder);
    if (candidates.empty()) {
        std::error_code error;
        const fs::directory_iterator listing(folder, error);
        if (error)
            throw inputError("Cannot open {}: {}.", folder.string(), error.message());
        for (const fs::path& inner : folderEntries(folder)) {
            if (!modelsIn(inner).empty())
                throw inputError("{} holds no checkpoint itself, but {} does.", folder.string(),
                                 inner.string());
        }
        throw inputError("{} holds no checkpoint in a format that quantloupe reads.", folder.string());
    }
    const fs::path& chosen = candidates.front();
    if (hasShardIndexName(chosen)) {
        addIndexedShards(model, chosen);
        requireEveryShard(model, chosen);
    } else if (const std::optional<ShardName> shard = parseShardName(chosen)) {
        // gpt-oss numbers its shards from 0, up to and including the count.
        for (int number = chosen.filename() == shard->numbered(0) ? 0 : 1; number <= shard->count; ++number)
            model.weights.push_back(folder / shard->numbered(number));
        requireEveryShard(model, chosen);
    } else {
        model.weights = {chosen};
    }
    model.folder = folder;
    noteOtherModels(model, candidates);
}

void locateFromFile(ModelFiles& model, const fs::path& file, const fs::path& folder)
{
    if (looksLikeShardIndex(*openFile(file))) {
        addIndexedShards(model, file);
        requireEveryShard(model, file);
    } else {
        model.weights = {file};
    }
    if (const std::optional<ShardName> shard = parseShardName(file); shard && shard->count > 1) {
        model.isLoneShard = true;
        model.notes.push_back({"lone-shard", Severity::Note, std::nullopt,
                               fmt::format("{} is one shard of {}; give its folder to open them all.",
                                           file.filename().string(), shard->count)});
    }
    if (!model.index.empty() || lowerName(file) == "model.safetensors")
        model.folder = folder;
}

Error notFound(const std::string& name, const std::error_code& error)
{
    if (error && error != std::errc::no_such_file_or_directory)
        return inputError("Cannot open {}: {}.", name, error.message());
    const bool couldBeHubName = std::ranges::count(name, '/') == 1 && !name.starts_with('/') &&
                                !name.starts_with('.') && !name.ends_with('/') &&
                                !hasContainerExtension(name);
    if (couldBeHubName) {
        return inputError(
            "{0} is neither a path nor a model in the Hugging Face cache; `hf download {0}` fetches one.",
            name);
    }
    return inputError("There is no file or folder \"{}\".", name);
}

} // namespace

ModelFiles locateModel(const std::string& name)
{
    ModelFiles model;
    fs::path path = name;
    std::error_code error;
    if (fs::exists(path, error)) {
        const fs::path whole = fs::absolute(path).lexically_normal();
        model.title = (whole.has_filename() ? whole : whole.parent_path()).filename().string();
    } else if (const std::optional<fs::path> snapshot = findCachedModel(name)) {
        path = *snapshot;
        model.title = name;
    } else {
        throw notFound(name, error);
    }

    fs::path folder = path;
    if (fs::is_directory(path, error)) {
        locateInFolder(model, folder);
    } else {
        folder = path.has_parent_path() ? path.parent_path() : ".";
        locateFromFile(model, path, folder);
    }
    for (const fs::path& file : folderEntries(folder)) {
        if (lowerName(file) == "config.json")
            model.config = file;
    }
    return model;
}

std::vector<fs::path> folderEntries(const fs::path& folder)
{
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
         entry.increment(error))
        entries.push_back(entry->path());
    std::ranges::sort(entries);
    return entries;
}

bool hasContainerExtension(const fs::path& file)
{
    const std::string extension = lowercase(file.extension().string());
    return std::ranges::any_of(containerFormats(), [&](const ContainerFormat& format) {
        return std::ranges::find(format.extensions, extension) != format.extensions.end();
    });
}

bool hasShardIndexName(const fs::path& file)
{
    // Also `model.safetensors.index.fp16.json`.
    const std::string name = lowerName(file);
    const std::size_t index = name.rfind(".index.");
    return index != std::string::npos && name.ends_with(".json") &&
           hasContainerExtension(name.substr(0, index));
}

} // namespace quantloupe
