#pragma once

// Every file of a checkpoint that is to be written, known to the byte before any value is read.

#include "core/writing/checkpoint_writer.h"

namespace quantloupe {

struct OutputShard {
    std::string name;
    std::size_t first = 0; ///< The index of its first unit in the job.
    std::span<WriteUnit> units;
    std::string header;
    std::uint64_t tensorBytes = 0;
    std::uint64_t cost = 0;

    std::uint64_t bytes() const { return header.size() + tensorBytes; }
};

/// A file of the output other than a shard.
struct SmallFile {
    std::string name;
    std::uint64_t bytes = 0;
    fs::path source; ///< Empty for a file that is made of `text`.
    std::string text;
    fs::perms access = fs::perms::all;
    bool isCard = false; ///< No loader reads it.

    /// The result may refer to `text`.
    std::shared_ptr<const ByteSource> open() const;
};

struct OutputFiles {
    std::vector<OutputShard> shards;
    /// What all the input's weights allow.
    fs::perms shardAccess = fs::perms::all;
    std::vector<SmallFile> smallFiles; ///< The index is the last.
    std::vector<LeftOutFile> leftOut;
    bool isOneFile = false; ///< The shards are consecutive stretches of it, and all have its name.

    std::vector<WrittenFile> list() const;
    std::vector<std::uint64_t> shardSizes() const;
};

/// Sets the offsets in the job's units, to which the result refers. Throws for an output that quantloupe
/// would refuse to open, or that would publish a credential.
OutputFiles layOutFiles(const Checkpoint& input, WriteJob& job, const WriteOptions& options);

} // namespace quantloupe
