#include "core/writing/output_file_rules.h"

#include "core/base/error.h"
#include "core/containers/gguf.h"
#include "core/hub/hub_name.h"
#include "core/opening/file_names.h"
#include "core/writing/side_files.h"

namespace quantloupe {

bool hasGgufName(const fs::path& path)
{
    return lowerName(path).ends_with(".gguf");
}

void requireOutputFile(const WriteOptions& options, std::span<const fs::path> inputs)
{
    const fs::path& output = options.output;
    if (!options.part.isWhole())
        throw usageError("A GGUF is one file, which one machine writes; leave out --part.");
    if (options.maxShardBytes != WriteOptions().maxShardBytes)
        throw usageError(
            "A GGUF is written as one file; leave out --shard-size. llama-gguf-split can cut it.");
    if (output.empty())
        throw usageError("The output file has no name.");
    requireLocalOutput(output.string());
    if (hasWeightsName(output) && !hasGgufName(output))
        throw usageError("{} is named like another kind of weights; end a GGUF's name in .gguf.",
                         output.string());
    std::error_code absent;
    if (!output.has_filename() || output.filename() == "." || fs::is_directory(output, absent)) {
        throw outputError("{} names a folder, and a GGUF is one file; give a name such as {}.",
                          output.string(), (output / "model.gguf").string());
    }
    if (!isTaken(output))
        return;
    if (std::ranges::any_of(inputs,
                            [&](const fs::path& input) { return fs::equivalent(input, output, absent); }))
        throw outputError("{} is an input, which is never replaced; choose another name.", output.string());
    const bool exists = fs::exists(output, absent);
    if (exists && !fs::is_regular_file(output, absent))
        throw outputError("Cannot write {}: it exists, and is not a plain file.", output.string());
    // This also protects the config, the tokenizer and a plan.
    if (exists && !hasGgufName(output) && !looksLikeGguf(openFile(output)->readStart(4), nullptr))
        throw outputError("{} exists and is no GGUF, so it is never replaced; choose another name.",
                          output.string());
    if (!options.force)
        throw outputError("{} exists; add --force to replace it.", output.string());
}

} // namespace quantloupe
