#include "core/writing/replacement.h"

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/containers/shard_index.h"
#include "core/opening/file_names.h"
#include "core/writing/model_folder.h"

#include <set>

namespace quantloupe {
namespace {

/// In steps of 100 ns, which NTFS and SMB keep too. Never zero, which a coarser file system would give.
std::chrono::nanoseconds uneditedMarkOf(const fs::path& file)
{
    const auto source = openFile(file);
    return std::chrono::nanoseconds(100) * (1 + (checksumOf(*source, source->size()) % 9'999'999));
}

bool isPlainFile(const fs::path& path)
{
    std::error_code absent;
    return fs::is_regular_file(fs::symlink_status(path, absent));
}

bool isUnedited(const fs::path& file)
{
    std::error_code absent;
    const fs::file_time_type changed = fs::last_write_time(file, absent);
    try {
        return isPlainFile(file) &&
               changed - std::chrono::floor<std::chrono::seconds>(changed) == uneditedMarkOf(file);
    } catch (const Error&) {
        return false;
    }
}

bool hasContentOf(const fs::path& file, const SmallFile& other)
{
    try {
        const auto old = openFile(file);
        return isPlainFile(file) && old->size() == other.bytes &&
               checksumOf(*old, other.bytes) == checksumOf(*other.open(), other.bytes);
    } catch (const Error&) {
        return false;
    }
}

/// Such as `model.fp16.safetensors`, which loaders open only on request.
bool isVariantName(const fs::path& file)
{
    const std::string name = lowerName(file);
    return std::ranges::count(name, '.') > (hasShardIndexName(file) ? 3 : 1);
}

/// The directory entry itself, even if it is a link.
fs::path entryPlace(const fs::path& path)
{
    std::error_code absent;
    return fs::canonical(fs::absolute(path).parent_path(), absent) / path.filename();
}

class ReplacementPlanner {
public:
    explicit ReplacementPlanner(fs::path output)
        : m_output(std::move(output)), m_entries(folderEntries(m_output))
    {
    }

    Replacement plan(const OutputFiles& files)
    {
        removeWeights();
        for (const OutputShard& shard : files.shards)
            makeWay(shard.name);
        for (const SmallFile& file : files.smallFiles)
            makeWayFor(file);
        const auto isOfModel = [](const fs::path& entry) {
            return lowerName(entry) == configFileName || hasDefaultWeightsName(entry);
        };
        if (std::ranges::any_of(m_entries, isOfModel))
            clearEarlierModel();
        return std::move(m_plan);
    }

private:
    using FileKey = std::pair<std::string, std::uint64_t>;

    /// Where the file system ignores case, two spellings are one file, which can be moved only once.
    FileKey keyOf(const fs::path& name) const
    {
        return {lowercase(name.string()),
                statusWithoutFollowing(m_output / name).value_or(FileStatus()).identity};
    }

    void add(std::vector<fs::path>& list, const fs::path& name)
    {
        if (m_decided.insert(keyOf(name)).second)
            list.push_back(name);
    }

    /// The folder above `name` that is a link, or an empty path.
    fs::path linkAbove(const fs::path& name) const
    {
        fs::path folder;
        for (const fs::path& step : name.parent_path()) {
            folder /= step;
            if (std::error_code absent; fs::is_symlink(m_output / folder, absent))
                return folder;
        }
        return {};
    }

    /// Nothing is changed behind a link: the link itself goes.
    void makeWay(const fs::path& name)
    {
        std::error_code absent;
        const fs::file_status status = fs::symlink_status(m_output / name, absent);
        if (const fs::path link = linkAbove(name); !link.empty())
            add(m_plan.setAside, link);
        else if (fs::exists(status) && !fs::is_directory(status) && !m_decided.contains(keyOf(name)))
            add(isUnedited(m_output / name) ? m_plan.discarded : m_plan.setAside, name);
    }

    void makeWayFor(const SmallFile& file)
    {
        const fs::path old = m_output / file.name;
        const bool isBehindLink = !linkAbove(file.name).empty();
        if (!isBehindLink && hasContentOf(old, file))
            add(m_plan.discarded, file.name);
        else if (file.isCard && (isBehindLink || (isTaken(old) && !isUnedited(old))))
            add(m_plan.staying, file.name);
        else
            makeWay(file.name);
    }

    /// Weights that quantloupe wrote can be made again. Any others may be the only copy, so they are set
    /// aside.
    void removeWeights()
    {
        for (const bool isWholeModel : {true, false}) {
            std::set<fs::path> shards;
            for (const fs::path& entry : m_entries) {
                if (hasShardFileName(entry, isWholeModel) && (isWholeModel || wasWrittenByUs(entry)))
                    shards.insert(entry);
            }
            const fs::path index = inAnyCase(m_output / shardIndexFileName(isWholeModel));
            if (isWholeModel && shards.empty())
                shards = shardsListedBy(index);
            if (!isWholeModel && shards.empty())
                continue;
            std::error_code absent;
            const bool areOurs = std::ranges::all_of(shards, [&](const fs::path& shard) {
                return isPlainFile(shard) && wasWrittenByUs(shard) &&
                       (fs::status(shard, absent).permissions() & fs::perms::owner_write) != fs::perms::none;
            });
            const auto remove = [&](const fs::path& file) {
                if (isTaken(file) && !fs::is_directory(file, absent))
                    add(areOurs ? m_plan.discarded : m_plan.setAside, file.filename());
            };
            std::ranges::for_each(shards, remove);
            remove(index);
        }
    }

    /// Some releases name their shards in a way of their own.
    std::set<fs::path> shardsListedBy(const fs::path& index) const
    {
        std::set<fs::path> shards;
        try {
            for (const auto& entry : readShardIndex(*openFile(index))) {
                if (!fs::path(entry.second).has_parent_path() && entry.second.ends_with(".safetensors"))
                    shards.insert(m_output / entry.second);
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): an absent or damaged index lists no shard.
        }
        return shards;
    }

    /// Takes away whatever else loaders would mix with the new model.
    void clearEarlierModel()
    {
        for (const fs::path& entry : m_entries) {
            if (hasDefaultWeightsName(entry) && !isVariantName(entry))
                add(m_plan.setAside, entry.filename());
            else if (isAmong(lowerName(entry), {configFileName, adapterConfigFileName}) ||
                     hasQuantizationSettingsName(entry))
                makeWay(entry.filename());
        }
        for (const SideFile& file : surveySideFiles(m_output).needed) {
            if (file.role == SideFile::Role::Loaded ||
                (linkAbove(file.name).empty() && isUnedited(m_output / file.name)))
                makeWay(file.name);
        }
    }

    fs::path m_output;
    std::vector<fs::path> m_entries;
    std::set<FileKey> m_decided;
    Replacement m_plan;
};

} // namespace

Replacement planReplacement(const fs::path& output, const OutputFiles& files,
                            std::span<const fs::path> inputs)
{
    if (!isTaken(output))
        return {};
    Replacement plan = ReplacementPlanner(output).plan(files);

    std::set<fs::path> inputPlaces;
    const auto addInput = [&](const fs::path& file) {
        std::error_code absent;
        if (!isRemote(file))
            inputPlaces.insert({entryPlace(file), fs::canonical(file, absent)});
    };
    std::ranges::for_each(inputs, addInput);
    for (const SmallFile& file : files.smallFiles) {
        if (!file.source.empty())
            addInput(file.source);
    }
    for (const auto* names : {&plan.discarded, &plan.setAside}) {
        for (const fs::path& name : *names) {
            if (inputPlaces.contains(entryPlace(output / name))) {
                throw outputError("{} is an input, which is never replaced; choose another folder.",
                                  (output / name).string());
            }
        }
    }
    return plan;
}

void markAsUnedited(const fs::path& file)
{
    using std::chrono::seconds;
    std::error_code unsupported;
    const auto second = std::chrono::floor<seconds>(fs::last_write_time(file, unsupported)) - seconds(1);
    fs::last_write_time(file, second + uneditedMarkOf(file), unsupported);
}

fs::path folderForSetAside(const fs::path& output)
{
    fs::path named = output.lexically_normal();
    if (!named.has_filename())
        named = named.parent_path();
    if (isAmong(named.filename().string(), {".", ".."}))
        named = fs::weakly_canonical(output);
    for (int number = 1;; ++number) {
        fs::path folder = named;
        folder += number == 1 ? ".replaced" : fmt::format(".replaced-{}", number);
        if (!isTaken(folder) && !isTaken(output / folder.filename()))
            return folder;
    }
}

} // namespace quantloupe
