#include "core/writing/checkpoint_writer.h"

#include "core/analysis/parts.h"
#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/checks/check.h"
#include "core/checks/files/zero_runs.h"
#include "core/model/layer_names.h"
#include "core/opening/companion_files.h"
#include "core/opening/file_names.h"
#include "core/writing/file_notes.h"
#include "core/writing/model_folder.h"
#include "core/writing/output_file_rules.h"
#include "core/writing/output_files.h"
#include "core/writing/replacement.h"
#include "core/writing/shard_record.h"
#include "core/writing/work_folder.h"

#include <map>
#include <numeric>

namespace quantloupe {
namespace {

std::string digestOf(const std::string& text)
{
    return fmt::format("{:016x}", std::hash<std::string>()(text));
}

std::string jobDigest(const WriteJob& job, const OutputFiles& files)
{
    std::string text = fmt::format("{}\n{}\n", version(), job.identity);
    for (const OutputShard& shard : files.shards)
        text += digestOf(shard.header);
    return digestOf(text);
}

/// Reading the weights to hash them would take as long as the work that it saves.
std::string inputDigest(const Checkpoint& input)
{
    std::string text = input.files.empty() ? input.title : "";
    for (const fs::path& file : input.files) {
        const fs::path real = realPathOf(file); // A path on the Hub names its commit.
        text += fmt::format("{} {}\n", real.string(), fileStamp(real));
    }
    for (const Component& component : input.components)
        text += configText(*component.config, -1);
    return digestOf(text);
}

/// One call of writeCheckpoint().
class CheckpointWrite {
public:
    CheckpointWrite(const Checkpoint& input, WriteJob& job, const WriteOptions& options)
        : m_input(input), m_job(job), m_options(options), m_files(layOutFiles(input, job, options)),
          m_key{jobDigest(job, m_files), inputDigest(input)},
          m_work(options.output, m_key, m_files.isOneFile),
          m_share(shareOf(m_files.shardSizes(), options.part))
    {
    }

    WriteResult run(const Execution& execution)
    {
        if (m_files.isOneFile)
            claim(); // It refuses parts, also those that would have no work.
        // It may start after the others have ended, and must not take their output for an obstacle.
        if (m_share.empty())
            return {.freeBytes = freeBytesAt(m_options.output), .isComplete = false};
        requireOutsideOf(m_input, m_work.path());
        claim();
        m_work.refuseForeignFiles();
        m_work.refuseOtherParts(isPart());
        if (!m_options.dryRun) {
            if (isPart())
                m_work.join();
            else
                m_work.acquire();
            claim(); // Another run may have ended in between.
        }
        WriteResult result = survey();
        for (Finding& absent : m_job.isWholeModel ? findAbsentModules(m_input) : std::vector<Finding>()) {
            absent.severity = Severity::Error; // Loaders would fill the gap at random.
            result.findings.push_back(std::move(absent));
        }
        if (execution.fallback)
            result.findings.push_back(*execution.fallback);
        // A replacement that cannot be made is refused now, and not after the work.
        const Replacement expected = replacement();
        if (m_options.dryRun) {
            describeFiles(result, expected, folderForSetAside(m_options.output));
            return isPart() ? narrowedToShare(std::move(result)) : result;
        }
        try {
            if (!isPart())
                m_work.discardOtherWork();
            if (!writeShards(execution, result.findings))
                return narrowedToShare(std::move(result));
            commit(result, execution.stop);
        } catch (const Cancelled&) {
            if (const std::string left = aftermath(); !left.empty())
                throw WriteCancelled(left);
            throw;
        } catch (const Error& error) {
            if (error.kind() == Error::Kind::Device)
                discardGpuShards();
            throw Error(error.kind(), std::string(trimmed(fmt::format("{} {}", error.what(), aftermath()))));
        }
        return result;
    }

private:
    bool isPart() const { return !m_options.part.isWhole(); }

    WriteResult narrowedToShare(WriteResult result) const
    {
        result.isComplete = false;
        result.files.clear();
        result.bytes = 0;
        for (const std::size_t index : m_share) {
            result.files.push_back({m_files.shards[index].name, m_files.shards[index].bytes()});
            result.bytes += result.files.back().bytes;
        }
        return result;
    }

    void claim() const
    {
        if (m_files.isOneFile)
            requireOutputFile(m_options, inputFiles());
        else
            requireOutputFolder(m_input, m_options.output, m_options.force, m_work.halfCommitted());
    }

    std::vector<fs::path> inputFiles() const
    {
        std::vector<fs::path> inputs = m_input.files;
        inputs.insert(inputs.end(), m_job.otherInputs.begin(), m_job.otherInputs.end());
        if (!m_input.folder.empty())
            inputs.push_back(inAnyCase(m_input.folder / configFileName));
        return inputs;
    }

    Replacement replacement() const
    {
        return m_files.isOneFile ? Replacement() : planReplacement(m_options.output, m_files, inputFiles());
    }

    /// Adds what is not copied and what is set aside to the result.
    void describeFiles(WriteResult& result, const Replacement& made, const fs::path& asideFolder) const
    {
        result.leftOut = m_files.leftOut;
        for (const fs::path& name : made.staying) {
            const auto file = std::ranges::find(result.files, name.string(), &WrittenFile::name);
            result.bytes -= file->bytes;
            result.files.erase(file);
            result.leftOut.push_back({name.string(), LeftOutFile::Reason::OutputHasOwn});
        }
        for (const fs::path& name : made.setAside)
            result.setAside.push_back(asideFolder / name);
        std::ranges::move(notesOnFiles(result.leftOut, made.setAside, asideFolder, m_options.dryRun),
                          std::back_inserter(result.findings));
    }

    WriteResult survey()
    {
        WriteResult result{.files = m_files.list(), .freeBytes = freeBytesAt(m_options.output)};
        for (const WrittenFile& file : result.files)
            result.bytes += file.bytes;
        m_finished = m_work.findFinished(m_files.shardSizes());
        std::tie(result.resumedShards, result.resumedBytes) = finishedShards();
        result.resumedTensors = finishedTensors();

        if (const std::optional<WorkKey> other = m_work.otherWork()) {
            m_whyAfresh = fmt::format("The unfinished output in {} {} discarded: {}.", m_work.path().string(),
                                      m_options.dryRun ? "would be" : "was",
                                      other->input != m_key.input
                                          ? "its input was another, or has changed since"
                                          : "it came of other options, or of another version of quantloupe");
            result.findings.push_back(
                {FindingCode::StartedAfresh, Severity::Note, std::nullopt, m_whyAfresh});
        }
        checkSpace(result);
        return result;
    }

    void checkSpace(WriteResult& result) const
    {
        // What is in the work folder is either kept or given back.
        const std::uint64_t held = std::max(m_work.bytesHeld(), result.resumedBytes);
        if (result.bytes <= result.freeBytes + held)
            return;
        const std::string shortage = fmt::format(
            "{} needs {}{}, and only {} is free there.", m_options.output.string(),
            bytesText(result.bytes - held), held > 0 ? " besides what is in " + m_work.path().string() : "",
            bytesText(result.freeBytes));
        if (!m_options.dryRun)
            throw outputError("{}", shortage);
        result.findings.push_back({FindingCode::NoSpace, Severity::Warning, std::nullopt, shortage});
    }

    /// Whether all shards are finished, and this run is the one to commit them.
    bool writeShards(const Execution& execution, std::vector<Finding>& findings)
    {
        std::uint64_t cost = 0;
        for (const std::size_t index : m_share)
            cost += m_finished[index] ? 0 : m_files.shards[index].cost;
        Scheduler scheduler(execution, cost);
        // Read now, since another part may commit and remove them.
        std::map<std::size_t, ShardRecord> records;
        for (const std::size_t index : m_share)
            records[index] = m_finished[index] ? recordOf(index) : writeShard(index, scheduler, execution);
        requireSameInput();

        const bool commits = !isPart() || m_work.takeOverIfFinished(m_files.shardSizes(), execution.stop);
        for (std::size_t index = 0; index < m_files.shards.size(); ++index) {
            if (!commits && !records.contains(index))
                continue;
            const ShardRecord record = records.contains(index) ? records.at(index) : recordOf(index);
            m_job.onShard(m_files.shards[index].first, record.ofJob);
            for (const Finding& hole : record.holes) {
                if (std::ranges::count(findings, hole.message, &Finding::message) == 0)
                    findings.push_back(hole);
            }
        }
        return commits;
    }

    ShardRecord recordOf(std::size_t index) const { return ShardRecord::parse(m_work.recordOf(index)); }

    /// Only some of a GPU's results are checked, so none is kept once it has failed, even of an earlier run.
    void discardGpuShards()
    {
        for (const std::size_t index : m_share) {
            if (m_finished[index] && recordOf(index).isFromGpu) {
                m_work.discard(index);
                m_finished[index] = false;
            }
        }
        if (m_files.isOneFile) // A stretch counts only if all before it do.
            m_finished = m_work.findFinished(m_files.shardSizes());
    }

    void requireSameInput()
    {
        if (inputDigest(m_input) == m_key.input)
            return;
        m_work.discardFinished();
        m_finished.assign(m_finished.size(), false);
        throw inputError("{} changed while it was being read; run the command again.", m_input.title);
    }

    /// By content, never as a link: a cached model's files are links into the cache.
    void writeSmallFile(std::size_t index, const SmallFile& small, const std::stop_token& stop)
    {
        constexpr std::uint64_t step = std::uint64_t{1} << 20;
        const auto source = small.open();
        OutputFile file = m_work.create(index, small.name, small.access);
        for (std::uint64_t at = 0; at < source->size(); at += step) {
            if (stop.stop_requested())
                throw Cancelled();
            file.write(at, source->readText(at, std::min(step, source->size() - at)));
        }
        file.finish();
        markAsUnedited(m_work.dataPath(index));
    }

    void commit(WriteResult& result, const std::stop_token& stop)
    {
        claim();
        if (m_files.isOneFile) {
            m_work.commitFile();
            return;
        }
        const Replacement made = replacement();
        std::vector<std::string> names;
        names.reserve(m_files.shards.size() + m_files.smallFiles.size());
        for (const OutputShard& shard : m_files.shards)
            names.push_back(shard.name);
        for (const SmallFile& small : m_files.smallFiles) {
            if (std::ranges::find(made.staying, fs::path(small.name)) == made.staying.end()) {
                writeSmallFile(names.size(), small, stop);
                names.push_back(small.name);
            }
        }
        if (stop.stop_requested())
            throw Cancelled();
        const fs::path beside = folderForSetAside(m_options.output);
        // The index moves first and a shard last, so until then every loader misses a file.
        m_work.commit(names, made, beside.filename());

        // What was set aside must not be uploaded with the model. It cannot leave a mount point, though.
        const fs::path inside = m_options.output / beside.filename();
        std::error_code staysInside;
        if (!made.setAside.empty()) {
            keepAsPrivateAs(inside, m_options.output);
            fs::rename(inside, beside, staysInside);
        }
        describeFiles(result, made, staysInside ? inside : beside);
    }

    ShardRecord writeShard(std::size_t index, Scheduler& scheduler, const Execution& execution)
    {
        const OutputShard& shard = m_files.shards[index];
        const std::optional<SystemFile> reservation = m_work.reserve(index, shard.name);
        OutputFile file = m_work.create(index, shard.name, m_files.shardAccess);
        if (m_files.isOneFile && shard.bytes() > 0) { // Nothing else would write the padding at its end.
            const std::vector<std::uint64_t> sizes = m_files.shardSizes();
            file.write(std::reduce(sizes.data(), &sizes[index] + 1) - 1, std::array{std::byte()});
        }
        file.write(0, shard.header);
        // Rounding would hide the zeros of an unfinished download from any later check.
        const auto zeroRuns = std::make_shared<ZeroRunSearch>();
        scheduler.observeReads(std::bind_front(&ZeroRunSearch::observe, zeroRuns));
        ShardRecord record{.isFromGpu = !execution.backend->name().starts_with("cpu/"),
                           .ofJob = m_job.fillShard(shard.first, shard.units, file, scheduler)};
        zeroRuns->report(m_input, m_job.tensors, execution.stop, record.holes);
        file.finish();
        m_work.markFinished(index, record.text());
        m_finished[index] = true;
        return record;
    }

    /// How many of this run's share, and their bytes.
    std::pair<std::size_t, std::uint64_t> finishedShards() const
    {
        std::size_t count = 0;
        std::uint64_t bytes = 0;
        for (const std::size_t index : m_share) {
            count += m_finished[index] ? 1 : 0;
            bytes += m_finished[index] ? m_files.shards[index].bytes() : 0;
        }
        return {count, bytes};
    }

    /// Counted for one file alone.
    std::size_t finishedTensors() const
    {
        std::size_t count = 0;
        for (const std::size_t index : m_share)
            count += m_files.isOneFile && m_finished[index] ? m_files.shards[index].units.size() : 0;
        return count;
    }

    /// What a job that ends early has changed on the disk.
    std::string aftermath() const
    {
        const auto [shards, bytes] = finishedShards();
        if (shards == 0)
            return m_whyAfresh;
        const std::size_t done = m_files.isOneFile ? finishedTensors() : shards;
        return fmt::format(
            "{}{}{} of {} ({}) {} kept in {}; run the same command to resume, or delete that folder.",
            m_whyAfresh, m_whyAfresh.empty() ? "" : " ", countText(done),
            m_files.isOneFile ? countText(m_job.units.size(), "tensor") : countText(m_share.size(), "shard"),
            bytesText(bytes), done == 1 ? "is" : "are", m_work.path().string());
    }

    const Checkpoint& m_input;
    const WriteJob& m_job;
    const WriteOptions& m_options;
    OutputFiles m_files;
    WorkKey m_key;
    WorkFolder m_work;
    std::vector<std::size_t> m_share; ///< The shards that this run writes.
    std::vector<bool> m_finished;     ///< For each shard.
    std::string m_whyAfresh;
};

/// An output is labelled as PyTorch's, and its loaders would add 1 to these norms a second time.
void refuseNormsShiftedByMlx(const Checkpoint& input)
{
    if (metadataText(input, "format") != "mlx")
        return;
    for (const auto& tensor : input.tensors) {
        if (mlxAddsOne(tensor->info().name, input.model)) {
            throw inputError("Cannot write {}: MLX has added 1 to this family's norms, such as {}, and other "
                             "loaders would misread them. Use the model that it was converted from.",
                             input.title, excerpt(tensor->info().name));
        }
    }
}

} // namespace

std::string WriteResult::resumedText() const
{
    return resumedTensors > 0 ? countText(resumedTensors, "tensor") : countText(resumedShards, "shard");
}

WriteResult writeCheckpoint(const Checkpoint& input, WriteJob job, const WriteOptions& options,
                            const Execution& execution)
{
    if (job.isWholeModel)
        refuseNormsShiftedByMlx(input);
    return CheckpointWrite(input, job, options).run(execution);
}

std::vector<WrittenFile> listOutputFiles(const Checkpoint& input, WriteJob job, const WriteOptions& options)
{
    return layOutFiles(input, job, options).list();
}

} // namespace quantloupe
