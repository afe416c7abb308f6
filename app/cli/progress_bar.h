#pragma once

#include "app/cli/console.h"
#include "core/scheduling/execution.h"

#include <chrono>

namespace quantloupe::cli {

/// How far a job that lasts has come, on standard error. In a terminal it is a bar, which is erased with this
/// object; in a log it is a line now and then, which names `subject`.
class ProgressBar {
public:
    ProgressBar(std::string activity, std::string subject)
        : m_activity(std::move(activity)), m_subject(std::move(subject))
    {
    }
    ~ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;

    void update(Progress progress);

private:
    using Clock = std::chrono::steady_clock;

    void drawBar(double share, const std::string& timeLeft);

    std::string m_activity;
    std::string m_subject;
    Console m_console{stderr};
    Clock::time_point m_start = Clock::now();
    Clock::time_point m_lastDrawn = m_start;
};

} // namespace quantloupe::cli
