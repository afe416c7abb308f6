#include "core/writing/unmatched_globs.h"

#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"

namespace quantloupe {
namespace {

std::int64_t countMatches(const std::string& glob, const Checkpoint& checkpoint)
{
    return std::ranges::count_if(checkpoint.tensors,
                                 [&](const auto& tensor) { return matchesGlob(tensor->info().name, glob); });
}

/// llm-compressor writes a pattern as a regular expression: `re:.*mlp\.gate$`.
std::string withoutRegexSyntax(std::string_view typed)
{
    if (typed.starts_with("re:"))
        typed.remove_prefix(3);
    std::string glob;
    for (std::size_t at = 0; at < typed.size(); ++at) {
        if (!contains("\\^$", typed.substr(at, 1)) && typed.substr(at, 2) != ".*")
            glob += typed[at];
    }
    return glob;
}

} // namespace

std::string adviceOnGlob(const std::string& glob, const Checkpoint& checkpoint)
{
    const std::string advice = "A glob must match a tensor's whole name";
    if (contains(glob, ","))
        return advice + ", and each glob needs an option of its own.";
    for (const std::string& core : {glob, withoutRegexSyntax(trimmed(glob)), lowercase(glob)}) {
        // From the narrowest to the widest.
        for (const std::string& guess :
             {core, core + ".*", "*." + core, "*." + core + ".*", "*" + core + "*"}) {
            if (const std::int64_t count = countMatches(guess, checkpoint); count > 0) {
                return fmt::format("{}. Did you mean {}, which matches {}?", advice, shellWord(guess),
                                   countText(count, "tensor"));
            }
        }
    }
    return advice + "; `quantloupe inspect` lists the names.";
}

void requireGlobsToMatch(const TensorFilter& filter, const Checkpoint& checkpoint)
{
    for (const auto& [option, globs] :
         {std::pair("--include", &filter.include), std::pair("--exclude", &filter.exclude)}) {
        for (const std::string& glob : *globs) {
            if (countMatches(glob, checkpoint) == 0) {
                throw usageError("{} {} matches no tensor of {}. {}", option, shellWord(excerpt(glob)),
                                 checkpoint.title, adviceOnGlob(glob, checkpoint));
            }
        }
    }
    filter.select(checkpoint);
}

} // namespace quantloupe
