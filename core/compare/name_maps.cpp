#include "core/compare/name_maps.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <regex>

namespace quantloupe {
namespace {

/// std::regex recurses for each character, of the pattern and of the name.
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
        const std::regex pattern(map.substr(0, equals));
        // Groups may be written \1, as in sed and Python, or $1.
        const std::string replacement =
            std::regex_replace(map.substr(equals + 1), std::regex(R"(\\(\d))"), "$$0$1");
        for (std::string& name : names) {
            if (name.size() <= longestMappedText)
                name = std::regex_replace(name, pattern, replacement);
        }
    } catch (const std::regex_error& error) {
        throw usageError("--map \"{}\" has no valid regular expression: {}", excerpt(map), error.what());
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
