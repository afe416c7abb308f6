#pragma once

#include "core/results/finding.h"

#include <vector>

namespace quantloupe {

/// What is kept beside a finished shard, for the run that resumes or completes the output.
struct ShardRecord {
    bool isFromGpu = false;
    std::vector<Finding> holes; ///< The unfinished downloads among what was read for it.
    std::string ofJob;          ///< From WriteJob::fillShard.

    static ShardRecord parse(std::string_view text);
    std::string text() const;
};

} // namespace quantloupe
