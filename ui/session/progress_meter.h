#pragma once

#include "core/scheduling/execution.h"

#include <algorithm>
#include <atomic>

namespace quantloupe {

/// A job's progress, which its threads set and the window's thread reads. Copies share it.
class ProgressMeter {
public:
    void operator()(Progress progress) const
    {
        *m_percent = static_cast<int>(100 * progress.done / std::max<std::uint64_t>(1, progress.total));
    }

    int percent() const { return *m_percent; }

private:
    std::shared_ptr<std::atomic<int>> m_percent = std::make_shared<std::atomic<int>>(0);
};

} // namespace quantloupe
