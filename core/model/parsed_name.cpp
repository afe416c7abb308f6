#include "core/model/parsed_name.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace quantloupe {
namespace {

using NameWords = std::vector<std::string_view>;

bool isIndex(std::string_view word)
{
    return parseInteger<std::uint32_t>(word).has_value();
}

/// Keras separates words with slashes, and "layer_3" is two words, as "layer.3" is.
NameWords cutIntoWords(std::string_view name)
{
    NameWords result;
    for (const std::string_view folder : split(name, '/')) {
        for (const std::string_view word : split(folder, '.')) {
            const std::size_t cut = word.rfind('_');
            if (cut != std::string_view::npos && isIndex(word.substr(cut + 1)) &&
                countsRepeatedModules(word.substr(0, cut)))
                result.insert(result.end(), {word.substr(0, cut), word.substr(cut + 1)});
            else
                result.push_back(word);
        }
    }
    return result;
}

void takeExpert(NameWords& rest, ParsedName& parsed)
{
    const auto list = std::ranges::adjacent_find(
        rest, [](auto word, auto next) { return isIndex(next) && isListed(word, words::expertLists); });
    if (list != rest.end()) {
        parsed.expert = parseInteger<std::uint32_t>(list[1]);
        rest.erase(list + 1);
    }
}

void takeLayer(NameWords& rest, ParsedName& parsed)
{
    const auto number = std::ranges::find_if(rest, isIndex);
    // A number at the end, as in "time_embed.0", counts the steps of one module.
    if (number == rest.end() ||
        (number + 1 == rest.end() && number != rest.begin() && !countsRepeatedModules(number[-1])))
        return;
    parsed.list = fmt::format("{}", fmt::join(rest.begin(), number, "."));
    parsed.layer = *number;
    auto end = number + 1;
    for (auto word = end; word != rest.end(); ++word) {
        if (isIndex(*word) && isListed(word[-1], words::blockLists)) {
            parsed.layer.append(".").append(*word);
            end = word + 1;
        }
    }
    rest.erase(rest.begin(), end);
}

/// Leaves the word that names the matrix last. Diffusers number the steps of a feed-forward block, and BERT
/// wraps each matrix in a module.
void dropStepWords(NameWords& modules, std::string_view path)
{
    if (path.ends_with("net.0.proj") || path.ends_with("net.2"))
        modules.back() = path.ends_with("proj") ? "up" : "down";
    else if (modules.size() > 1 &&
             (isIndex(modules.back()) || path.ends_with("output.dense") || path == "intermediate.dense"))
        modules.pop_back();
}

void enterModule(std::string_view word, ParsedName& parsed)
{
    const std::optional<Branch> branch = branchOfWord(word);
    if (branch && *branch != Branch::None &&
        !(*branch == Branch::FeedForward && parsed.branch > Branch::FeedForward))
        parsed.branch = *branch;
    std::string_view qualifier;
    if (branch == Branch::CrossAttention)
        qualifier = "cross";
    else if (branch == Branch::RoutedExpert)
        qualifier = "expert";
    else if (branch == Branch::SharedExpert)
        qualifier = "shared";
    else if (branch == Branch::Indexer || (!branch && !isIndex(word)))
        qualifier = word;
    parsed.hasUnknownModule = parsed.hasUnknownModule || (!branch && !isIndex(word));
    if (!qualifier.empty() && (parsed.qualifiers.empty() || parsed.qualifiers.back() != qualifier))
        parsed.qualifiers.emplace_back(qualifier);
}

const LeafSpelling* findLeafSpelling(const ParsedName& parsed, const Family& family, bool isNumbered)
{
    const auto fits = [&](const LeafSpelling& row) {
        if (row.where == LeafSpelling::Where::OutsideLayers)
            return !isNumbered && isListed(parsed.leaf, row.words);
        const bool isProjection = row.projection != Projection::None;
        return (row.where == LeafSpelling::Where::Anywhere || parsed.isUnderAttention) &&
               isListed(isProjection ? withoutAffixes(parsed.leaf) : parsed.leaf, row.words);
    };
    for (const std::span<const LeafSpelling> rows : {family.spellings, leafSpellings()}) {
        if (const auto row = std::ranges::find_if(rows, fits); row != rows.end())
            return &*row;
    }
    return nullptr;
}

} // namespace

bool countsRepeatedModules(std::string_view word)
{
    return isListed(word, words::layerLists) || isListed(word, words::blockLists) ||
           isListed(word, words::expertLists);
}

ParsedName::ParsedName(std::string_view name, const Family& family)
{
    NameWords rest = cutIntoWords(name);
    if (rest.size() > 1 && isAmong(rest.back(), {"weight", "kernel", "kernel:0"}))
        rest.pop_back();
    if (rest.size() > 1 && isListed(rest.back(), words::wrappers))
        rest.pop_back();
    takeExpert(rest, *this);
    takeLayer(rest, *this);
    path = fmt::format("{}", fmt::join(rest, "."));

    const std::string lower = lowercase(path);
    NameWords modules = split(lower, '.');
    dropStepWords(modules, lower);
    if (modules.size() > 1 && modules.back() == "bias")
        modules.pop_back();
    leaf = modules.back();
    modules.pop_back();
    isUnderAttention = contains(lower, "attn") || contains(lower, "attention");
    if (!layer.empty())
        branch = isUnderAttention ? Branch::Attention : Branch::FeedForward;
    for (const std::string_view word : modules)
        enterModule(word, *this);
    // GGUF says in the leaf what others say in a module.
    if (leaf.ends_with("_exps") || leaf.ends_with("_shexp"))
        enterModule(leaf.ends_with("_exps") ? "experts" : "shared_expert", *this);

    const bool isNumbered = name.find_first_of("0123456789") != std::string_view::npos;
    if (const LeafSpelling* row = findLeafSpelling(*this, family, isNumbered)) {
        kind = row->kind;
        projection = row->projection;
    }
    // A bare "gate" beside the experts is their router. Within an expert or attention it is a projection.
    const bool isBareGate = leaf == "gate" && !isUnderAttention && branch <= Branch::FeedForward;
    if (isBareGate || std::ranges::count(modules, "router") > 0) {
        kind = TensorKind::Router;
        projection = Projection::None;
    } else if (isListed(lower, words::headPaths)) {
        kind = TensorKind::Head;
    }
}

} // namespace quantloupe
