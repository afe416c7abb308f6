#pragma once

// What `quantize` and `dequantize` share: shards, the index, the other files, free space and resuming.

#include "core/base/output.h"
#include "core/containers/gguf_writing.h"
#include "core/opening/checkpoint.h"
#include "core/results/part.h"
#include "core/scheduling/scheduler.h"
#include "core/writing/side_files.h"

#include <quantloupe/error.h>

namespace quantloupe {

struct WriteOptions {
    fs::path output; ///< A folder, or for a GGUF a file.
    std::uint64_t maxShardBytes = 5'000'000'000;
    /// Replace a file, or the checkpoint in a folder that is not empty. The user's own files there are kept.
    bool force = false;
    bool dryRun = false;
    /// Its share of the shards is written. The part that ends last makes the output of them all.
    Part part;
};

/// Arrays that go into one shard: a weight with its scales, or a fused set.
struct WriteUnit {
    std::vector<StoredTensor> arrays; ///< Names, types and shapes. The writer sets their offsets.
    std::uint64_t cost = 0;           ///< What filling them hands to the scheduler.
};

struct WriteJob {
    std::vector<WriteUnit> units;
    std::vector<const Tensor*> tensors;   ///< Those of the input that it reads.
    Metadata metadata;                    ///< Start from outputMetadata().
    std::shared_ptr<const Config> config; ///< Not written if it is empty.
    bool isSingleFile = false;
    /// If set, the output is one GGUF with these keys, and no folder. Its shards are then stretches of that
    /// file.
    std::optional<GgufKeyList> ggufKeys;
    std::int64_t ggufAlignment = 0;
    /// If false, only the tensors are written, under names that no loader looks for.
    bool isWholeModel = true;
    /// Files that the job reads besides the checkpoint, such as the importance. None of them is replaced.
    std::vector<fs::path> otherInputs;
    /// Whatever decides the bytes, other than the input's files and the members above. A job resumes only
    /// where this is the same.
    std::string identity;
    /// Fills the arrays of one shard, whose units start at `first`. Returns a record of what it found.
    std::function<std::string(std::size_t first, std::span<const WriteUnit> units, const OutputFile& file,
                              Scheduler& scheduler)>
        fillShard;
    /// Gets each shard's record in order, whether this run made it or the one that it resumes. A part that
    /// does not complete the output gets those of its own shards alone.
    std::function<void(std::size_t first, const std::string& record)> onShard;
};

struct WrittenFile {
    std::string name; ///< Relative to the output folder. For a GGUF, the name of the file.
    std::uint64_t bytes = 0;
};

/// What was written, or in a dry run what would be.
struct WriteResult {
    std::vector<WrittenFile> files;
    std::uint64_t bytes = 0;
    std::uint64_t freeBytes = 0;   ///< On the output's file system, before writing.
    std::size_t resumedShards = 0; ///< Those that an earlier run had finished.
    std::uint64_t resumedBytes = 0;
    std::vector<Finding> findings;
    /// False for a part that leaves the output to another. `files` and `bytes` are then its own shards'.
    bool isComplete = true;
    std::vector<LeftOutFile> leftOut; ///< What the input's folder holds, and the output does not.
    /// The user's files that had to leave the output folder, by their new paths.
    std::vector<fs::path> setAside;
    std::size_t resumedTensors = 0; ///< Of a GGUF alone.

    /// "3 shards", or for a GGUF "40 tensors".
    std::string resumedText() const;
};

/// Thrown in place of Cancelled by a job that has left something on the disk. what() tells the user.
class WriteCancelled : public Cancelled {
public:
    // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it only holds the text.
    explicit WriteCancelled(const std::string& aftermath) : m_aftermath(aftermath) {}
    const char* what() const noexcept override { return m_aftermath.what(); }

private:
    std::runtime_error m_aftermath; ///< Unlike a string, it is copied without throwing.
};

/// The output appears by rename when it is whole. A job that fails or is stopped keeps its finished shards
/// where no loader takes them for a model, and the same job later goes on from there.
WriteResult writeCheckpoint(const Checkpoint& input, WriteJob job, const WriteOptions& options,
                            const Execution& execution);

/// The size to hold an output against: the weights, the config, and the other files that would be copied.
std::uint64_t bytesWithSideFiles(const Checkpoint& input);

/// The files that writeCheckpoint() would write.
std::vector<WrittenFile> listOutputFiles(const Checkpoint& input, WriteJob job, const WriteOptions& options);

} // namespace quantloupe
