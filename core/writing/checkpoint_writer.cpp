#include "core/writing/checkpoint_writer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/writing/model_folder.h"
#include "core/writing/output_files.h"

namespace quantloupe {

WriteResult writeCheckpoint(const Checkpoint& input, WriteJob job, const WriteOptions& options,
                            const Execution& execution)
{
    const auto stale = claimOutputFolder(input, options.output, options.force);
    const OutputFiles files = layOutFiles(input, job, options);
    WriteResult result{.files = files.list(), .freeBytes = freeBytesAt(options.output)};
    for (const WrittenFile& file : result.files)
        result.bytes += file.bytes;
    if (std::optional<Finding> note = noteFoldersLeftOut(input, options.output))
        result.findings.push_back(std::move(*note));
    if (result.bytes > result.freeBytes) {
        const std::string shortage =
            fmt::format("{} needs {}, and only {} is free there.", options.output.string(),
                        bytesText(result.bytes), bytesText(result.freeBytes));
        if (!options.dryRun)
            throw outputError("{}", shortage);
        result.findings.push_back({"no-space", Severity::Warning, std::nullopt, shortage});
    }
    if (options.dryRun)
        return result;

    std::uint64_t cost = 0;
    for (const OutputShard& shard : files.shards)
        cost += shard.cost;
    Scheduler scheduler(execution, cost);
    StagedFolder folder(options.output);
    for (const OutputShard& shard : files.shards) {
        OutputFile file = folder.create(shard.name);
        file.write(0, shard.header);
        const std::string record = job.fillShard(shard.first, shard.units, file, scheduler);
        file.finish();
        job.onShard(shard.first, record);
    }
    for (const SmallFile& small : files.smallFiles) {
        OutputFile file = folder.create(small.name);
        copyInto(file, *small.content);
        file.finish();
    }
    scheduler.throwIfStopped();
    folder.commit(stale);
    return result;
}

std::vector<WrittenFile> listOutputFiles(const Checkpoint& input, WriteJob job, const WriteOptions& options)
{
    return layOutFiles(input, job, options).list();
}

} // namespace quantloupe
