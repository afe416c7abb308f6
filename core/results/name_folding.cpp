#include "core/results/name_folding.h"

#include "core/base/parse_integer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace quantloupe {
namespace {

/// Folding is quadratic in the numbers of a name, so any after this many stay text.
constexpr std::size_t maxFoldedNumbers = 8;

using NumberSet = std::vector<unsigned>;

/// The names made of every combination of one number from each set.
struct NameProduct {
    std::vector<NumberSet> sets;
    std::size_t first = 0;
    std::size_t count = 1;
};

/// Nothing for "007", which would not be spelled the same again.
std::optional<unsigned> plainNumber(std::string_view word)
{
    return word.size() > 1 && word.front() == '0' ? std::nullopt : parseInteger<unsigned>(word);
}

/// The text around a name's numbers, which go to `sets`. Digits within a word, as in "fc1", are text.
std::vector<std::string_view> splitAtNumbers(std::string_view name, std::vector<NumberSet>& sets)
{
    std::vector<std::string_view> texts;
    std::size_t textStart = 0;
    for (std::size_t start = 0; start < name.size() && sets.size() < maxFoldedNumbers;) {
        const std::size_t end = std::min(name.find_first_of("./_", start), name.size());
        if (const auto number = plainNumber(name.substr(start, end - start))) {
            texts.push_back(name.substr(textStart, start - textStart));
            sets.push_back({*number});
            textStart = end;
        }
        start = end + 1;
    }
    texts.push_back(name.substr(textStart));
    return texts;
}

/// Joins the products that differ only at `position`.
std::vector<NameProduct> foldPosition(std::vector<NameProduct> products, std::size_t position)
{
    std::map<std::vector<NumberSet>, std::size_t> byOtherSets;
    std::vector<NameProduct> folded;
    for (NameProduct& product : products) {
        const NumberSet own = std::exchange(product.sets[position], {});
        const auto [entry, isNew] = byOtherSets.try_emplace(product.sets, folded.size());
        if (isNew)
            folded.push_back({std::move(product.sets), product.first, 0});
        NameProduct& joined = folded[entry->second];
        joined.sets[position].insert(joined.sets[position].end(), own.begin(), own.end());
        joined.count += product.count;
    }
    for (NameProduct& product : folded)
        std::ranges::sort(product.sets[position]);
    return folded;
}

/// "7", "{0,1}", "{0..5,7..11}", "{1..31..2}"
std::string numberSetText(const NumberSet& numbers)
{
    std::string text;
    for (std::size_t start = 0; start < numbers.size();) {
        std::size_t last = std::min(start + 1, numbers.size() - 1);
        const unsigned step = numbers[last] - numbers[start];
        while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] == step)
            ++last;
        text += fmt::format("{}{}", start == 0 ? "" : ",", numbers[start]);
        if (last - start < (step == 1 ? 2U : 3U)) {
            ++start;
            continue;
        }
        text += step == 1 ? fmt::format("..{}", numbers[last]) : fmt::format("..{}..{}", numbers[last], step);
        start = last + 1;
    }
    return numbers.size() == 1 ? text : "{" + text + "}";
}

} // namespace

std::vector<FoldedName> foldNames(std::span<const NameToFold> names)
{
    using Family = std::pair<std::vector<std::string_view>, std::string_view>;
    std::map<Family, std::vector<NameProduct>> families;
    for (std::size_t index = 0; index < names.size(); ++index) {
        NameProduct product{.first = index};
        Family family{splitAtNumbers(names[index].name, product.sets), names[index].kind};
        families[std::move(family)].push_back(std::move(product));
    }

    std::vector<FoldedName> folded;
    for (auto& [family, products] : families) {
        const std::vector<std::string_view>& texts = family.first;
        for (std::size_t position = texts.size() - 1; position > 0; --position)
            products = foldPosition(std::move(products), position - 1);
        for (const NameProduct& product : products) {
            std::string text(texts.front());
            for (std::size_t position = 0; position < product.sets.size(); ++position)
                text.append(numberSetText(product.sets[position])).append(texts[position + 1]);
            folded.push_back({std::move(text), product.first, product.count});
        }
    }
    std::ranges::sort(folded, {}, &FoldedName::first);
    return folded;
}

} // namespace quantloupe
