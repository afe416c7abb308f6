#include "core/compare/companion_changes.h"

#include "core/base/text.h"

#include <fmt/core.h>

namespace quantloupe {

void CompanionChanges::add(std::string message, Severity severity)
{
    m_findings->push_back({m_code, severity, std::nullopt, std::move(message)});
}

void CompanionChanges::addEntry(std::string_view place, std::string_view key, std::string_view before,
                                std::string_view after, Severity severity)
{
    const std::string expected = excerpt(before);
    const std::string found = after.empty() ? "absent" : excerpt(after);
    m_findings->push_back({m_code, severity, std::nullopt,
                           fmt::format("In {}, {} is {} in the original and {} in the copy.", place,
                                       excerpt(key), expected, found),
                           expected, found});
}

void compareMetadata(const Checkpoint& original, const Checkpoint& other, std::string_view prefix,
                     CompanionChanges& changes)
{
    for (const auto& [key, value] : original.metadata) {
        if (key.starts_with(prefix) && metadataText(other, key) != value)
            changes.addEntry("the metadata", key, value, metadataText(other, key));
    }
}

} // namespace quantloupe
