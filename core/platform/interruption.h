#pragma once

#include <memory>
#include <stop_token>

namespace quantloupe {

/// While a guard lives, Ctrl+C, SIGTERM and SIGHUP do not end the process. They ask the job to stop, so that
/// it can clean up. Only one guard may live at a time.
class InterruptionGuard {
public:
    InterruptionGuard();
    ~InterruptionGuard();
    InterruptionGuard(const InterruptionGuard&) = delete;
    InterruptionGuard& operator=(const InterruptionGuard&) = delete;

    std::stop_token token() const { return m_stop.get_token(); }

private:
    struct Handlers;

    std::stop_source m_stop;
    std::unique_ptr<Handlers> m_handlers;
};

/// Whether a guard has held back a signal.
bool wasInterrupted();

/// If a guard held back a signal, ends the process with that signal. A shell then knows to leave its loop.
void resumeInterruption();

} // namespace quantloupe
