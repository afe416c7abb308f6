#include "core/compare/name_maps.h"

#include "core/base/error.h"
#include "core/base/regex.h"
#include "core/base/text.h"

namespace quantloupe {
namespace {

/// Of a map and of a name, so that no replacement grows without bound.
constexpr std::size_t longestMappedText = 1024;

void applyNameMap(const std::string& map, std::vector<std::string>& names)
{
    // The last one, since a lookahead has one too.
    const std::size_t equals = map.rfind('=');
    if (equals == std::string::npos || equals == 0)
        throw usageError(R"(--map takes REGEX=REPLACEMENT, such as '^net\.=model.', not "{}".)",
                         excerpt(map));
    if (map.size() > longestMappedText)
        throw usageError("--map takes at most {}.", countText(longestMappedText, "byte"));
    try {
        Regex pattern(map.substr(0, equals));
        // Groups may be written \1, as in sed and Python, or $1.
        const std::string replacement = Regex(R"(\\(\d))").replaced(map.substr(equals + 1), "$${$1}");
        for (std::string& name : names) {
            if (name.size() <= longestMappedText)
                name = pattern.replaced(name, replacement);
        }
    } catch (const Regex::Failure& error) {
        throw usageError("--map \"{}\" cannot be applied: {}.", excerpt(map), error.what());
    }
}

} // namespace

std::vector<std::string> mappedNames(const Checkpoint& checkpoint, std::span<const std::string> maps)
{
    std::vector<std::string> names;
    names.reserve(checkpoint.tensors.size());
    for (const auto& tensor : checkpoint.tensors)
        names.push_back(tensor->info().name);
    for (const std::string& map : maps)
        applyNameMap(map, names);
    return names;
}

} // namespace quantloupe
