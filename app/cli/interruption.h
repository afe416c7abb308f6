#pragma once

#include <csignal>
#include <map>
#include <stop_token>
#include <thread>

namespace quantloupe::cli {

/// While this lives, Ctrl+C, SIGTERM and SIGHUP ask the job to stop, so that it can clean up after itself.
/// There may be one at a time.
class InterruptionGuard {
public:
    InterruptionGuard();
    ~InterruptionGuard();
    InterruptionGuard(const InterruptionGuard&) = delete;
    InterruptionGuard& operator=(const InterruptionGuard&) = delete;

    std::stop_token token() const { return m_stop.get_token(); }

private:
    std::stop_source m_stop;
    std::map<int, struct sigaction> m_previous;
    std::thread m_watcher;
};

/// Whether a guard has held back a signal.
bool wasInterrupted();

/// Ends the process by the signal that a guard held back, if any did: that is how a shell knows to leave
/// its loop.
void resumeInterruption();

} // namespace quantloupe::cli
