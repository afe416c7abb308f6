#pragma once

#include "app/cli/console.h"
#include "core/engine/execution.h"

#include <chrono>

namespace quantloupe::cli {

/// A line on standard error, if that is a terminal and the job lasts. It is erased with this object.
class ProgressBar {
public:
    explicit ProgressBar(std::string activity) : m_activity(std::move(activity)) {}
    ~ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;

    void update(Progress progress);

private:
    using Clock = std::chrono::steady_clock;

    std::string m_activity;
    Console m_console{stderr};
    Clock::time_point m_start = Clock::now();
    Clock::time_point m_lastDrawn = m_start;
};

} // namespace quantloupe::cli
