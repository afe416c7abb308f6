#pragma once

#include "core/opening/checkpoint.h"

#include <QString>

namespace quantloupe {

/// What the tensor tree needs of a checkpoint before any result. Making it takes too long for the window's
/// thread, so it is made along with the checkpoint.
struct TensorListing {
    static constexpr int noGroup = -1;

    struct Entry {
        QString searchName; ///< Case-folded.
        std::int64_t elements = 0;
        int group = noGroup;
        bool skipped = false;
    };

    /// Tensors whose names differ only in an expert's number.
    struct Group {
        QString pattern; ///< With * for the number.
        int firstTensor = 0;
    };

    TensorListing() = default;
    explicit TensorListing(std::shared_ptr<const Checkpoint> listed);

    std::shared_ptr<const Checkpoint> checkpoint;
    std::vector<Entry> tensors; ///< In the checkpoint's order.
    std::vector<Group> groups;
    std::size_t skippedCount = 0;
    std::size_t quantizedCount = 0;
    QString longestShape; ///< As it is written.
};

} // namespace quantloupe
