#include "core/opening/file_names.h"

#include "core/base/file_tree.h"
#include "core/base/output.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/container.h"

#include <fmt/core.h>

#include <charconv>

namespace quantloupe {

std::vector<fs::path> folderEntries(const fs::path& folder)
{
    std::vector<fs::path> entries = treeOf(folder)->entriesOf(folder);
    std::ranges::sort(entries);
    return entries;
}

fs::path inAnyCase(const fs::path& path)
{
    if (isTaken(path))
        return path;
    const std::vector<fs::path> entries = folderEntries(path.has_parent_path() ? path.parent_path() : ".");
    const auto match = std::ranges::find(entries, lowerName(path), lowerName);
    return match == entries.end() ? path : path.parent_path() / match->filename();
}

std::string lowerName(const fs::path& file)
{
    return lowercase(file.filename().string());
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

std::string ShardName::numbered(int number) const
{
    return fmt::format("{}{:0{}}{}", before, number, digits, after);
}

std::optional<ShardName> parseShardName(const fs::path& file)
{
    constexpr std::string_view numerals = "0123456789";
    const std::string name = file.filename().string();
    const std::size_t of = lowercase(name).rfind("-of-");
    if (of == std::string::npos || of == 0 || !contains(numerals, name.substr(of - 1, 1)))
        return std::nullopt;
    const std::size_t start = name.find_last_not_of(numerals, of - 1) + 1;
    ShardName shard{name.substr(0, start), name.substr(of), 0, name[start] == '0' ? of - start : 1};
    std::from_chars(name.data() + of + 4, name.data() + name.size(), shard.count);
    const std::optional<int> number = parseInteger<int>(name.substr(start, of - start));
    const bool isShard = shard.count > 0 && number && *number <= shard.count;
    return isShard ? std::optional(shard) : std::nullopt;
}

std::string fileNamesText(const std::vector<fs::path>& files)
{
    constexpr std::size_t mostNamed = 6;
    std::string text;
    for (const fs::path& file : std::span(files).first(std::min(files.size(), mostNamed)))
        text.append(text.empty() ? "" : ", ").append(excerpt(file.filename().string()));
    return files.size() > mostNamed ? fmt::format("{} and {} more", text, countText(files.size() - mostNamed))
                                    : text;
}

} // namespace quantloupe
