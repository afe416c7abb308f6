#pragma once

#include "core/base/byte_source.h"
#include "core/platform/isolation.h"

namespace quantloupe {

/// It calls `step` whenever it makes progress.
using WorkOnFile = std::string (*)(const ByteSource& file, const std::function<void()>& step);

namespace detail {
std::string workInChild(WorkOnFile work, const ChildInput& input, const std::function<void()>& step);
std::optional<std::string> awaitChild(ChildWork work, const ByteSource& file, const ChildLimits& limits);
} // namespace detail

/// Runs `Work` in another process, for a library that bad input can crash or hang. An Error that it throws is
/// thrown here, as an input error. Returns nothing if the child died or passed a limit. The child has none of
/// this process's other threads, so `Work` must not need a lock that one of them may hold.
template <WorkOnFile Work>
std::optional<std::string> runInChild(const ByteSource& file, const ChildLimits& limits)
{
    const ChildWork work = [](const ChildInput& input, const std::function<void()>& step) {
        return detail::workInChild(Work, input, step);
    };
    return detail::awaitChild(work, file, limits);
}

} // namespace quantloupe
