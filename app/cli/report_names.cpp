#include "app/cli/report_names.h"

#include "app/cli/part_option.h"
#include "app/cli/wording.h"
#include "core/hub/hub_name.h"
#include "core/opening/file_names.h"

#include <algorithm>
#include <set>

namespace quantloupe::cli {
namespace {

std::vector<std::string> pathWords(const std::string& checkpoint)
{
    std::error_code ignored;
    fs::path path = fs::path(isHubName(checkpoint) ? checkpoint.substr(checkpoint.find('/')) : checkpoint)
                        .lexically_normal();
    if (path == "." || path.filename() == "..")
        path = fs::weakly_canonical(path, ignored).filename();
    if ((isHubName(checkpoint) || fs::is_regular_file(path, ignored)) && hasContainerExtension(path))
        path.replace_extension();
    std::vector<std::string> words;
    for (const fs::path& word : path.relative_path()) {
        if (!word.empty() && word != "..")
            words.push_back(word.string());
    }
    return words;
}

void fillPlaceholder(std::string& file, std::string_view placeholder, const std::string& value)
{
    for (std::size_t at = 0; (at = file.find(placeholder, at)) != std::string::npos; at += value.size())
        file.replace(at, placeholder.size(), value);
}

void addBeforeExtension(std::string& file, std::string_view suffix)
{
    file.insert(file.size() - fs::path(file).extension().string().size(), suffix);
}

} // namespace

std::vector<std::string> shortNamesOf(std::span<const std::string> checkpoints)
{
    // Many file systems take names that differ only in case for one name.
    const auto countDifferent = [](const std::vector<std::string>& texts) {
        std::set<std::string> lower;
        for (const std::string& text : texts)
            lower.insert(lowercase(text));
        return lower.size();
    };
    std::vector<std::vector<std::string>> paths;
    std::vector<std::string> wholePaths;
    for (const std::string& checkpoint : checkpoints)
        wholePaths.push_back(joined(paths.emplace_back(pathWords(checkpoint)), "/"));
    const std::size_t different = countDifferent(wholePaths);
    std::vector<std::string> names(paths.size());
    for (std::size_t depth = 1, deepest = 1; depth <= deepest; ++depth) {
        for (std::size_t index = 0; index < paths.size(); ++index) {
            const std::span<const std::string> words = paths[index];
            names[index] = joined(words.last(std::min(depth, words.size())), "-");
            deepest = std::max(deepest, words.size());
        }
        if (countDifferent(names) == different)
            break;
    }
    std::set<std::string> taken;
    for (std::string& name : names) {
        const std::string stem = name;
        for (int number = 2; !taken.insert(lowercase(name)).second; ++number)
            name = stem + '-' + std::to_string(number);
    }
    return names;
}

void nameReports(Arguments& arguments, const std::string& name, bool isBatch)
{
    if (!arguments.has(Option::Report))
        return;
    for (std::string& file : arguments.given[Option::Report]) {
        const std::string typed = file;
        if (isBatch && typed.find("{name}") == std::string::npos)
            addBeforeExtension(file, "-{name}");
        if (isAutomaticPart(arguments.text(Option::Part)) && typed.find("{part}") == std::string::npos)
            addBeforeExtension(file, "-part{part}");
        fillPlaceholder(file, "{part}", std::to_string(arguments.part.index));
        fillPlaceholder(file, "{name}", name);
        // A report quotes the words, and cuts short only the paths that it knows.
        std::ranges::replace(arguments.words, typed, file);
        std::ranges::replace(arguments.words, "--report=" + typed, "--report=" + file);
    }
}

} // namespace quantloupe::cli
