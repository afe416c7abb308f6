#include "core/results/list_text.h"

#include "core/base/assertion.h"
#include "core/base/text.h"

#include <algorithm>

namespace quantloupe {

std::string firstFewText(std::vector<std::string> first, std::int64_t total)
{
    if (total > std::ssize(first))
        first.push_back(countText(total - std::ssize(first)) + " more");
    QUANTLOUPE_ASSERT(!first.empty());
    std::string text = first.front();
    for (std::size_t index = 1; index < first.size(); ++index)
        text += (index + 1 == first.size() ? " and " : ", ") + first[index];
    return text;
}

std::string numberedText(std::string_view noun, std::span<const std::int64_t> first, std::int64_t total)
{
    std::vector<std::string> numbers;
    for (const std::int64_t number : first)
        numbers.push_back(std::to_string(number));
    return std::string(noun) + (total == 1 ? " " : "s ") + firstFewText(std::move(numbers), total);
}

std::string expertsText(std::span<const std::int64_t> matrices)
{
    constexpr std::size_t mostNamed = 8;
    return numberedText("expert", matrices.first(std::min(matrices.size(), mostNamed)), std::ssize(matrices));
}

} // namespace quantloupe
