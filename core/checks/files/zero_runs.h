#pragma once

// Downloaders give a file its full size first, so what they did not fetch reads as zeros.

#include "core/opening/checkpoint.h"

#include <mutex>
#include <stop_token>

namespace quantloupe {

/// Bytes [begin, end) of a file.
struct ByteRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    std::uint64_t size() const { return end - begin; }
};

/// Finds the runs of zero bytes in a checkpoint's files that no rows of zeros explain.
class ZeroRunSearch {
public:
    /// Notes the pages that start with zeros among bytes that were read. Any thread may call it.
    void observe(const ByteSource& file, std::uint64_t offset, std::span<const std::byte> bytes);

    /// Reads around what was noted, and adds an `unfinished-download` error for each file that has such a
    /// run. The `zero-weight` warnings among `findings` count as evidence, and go if a run explains them.
    void report(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                const std::stop_token& stop, std::vector<Finding>& findings);

private:
    std::mutex m_mutex;
    std::map<const ByteSource*, std::vector<ByteRange>> m_zeros;
};

} // namespace quantloupe
