#include "app/cli/interruption.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>

namespace quantloupe::cli {
namespace {

// A handler may not request a stop, which takes a lock, so it wakes a thread that does.
sem_t watcherWakeUp;
std::atomic<int> heldSignal = 0;

void holdSignal(int number)
{
    heldSignal = number;
    sem_post(&watcherWakeUp);
}

} // namespace

InterruptionGuard::InterruptionGuard()
{
    sem_init(&watcherWakeUp, 0, 0);
    m_watcher = std::thread([this] {
        while (sem_wait(&watcherWakeUp) != 0 && errno == EINTR) {
        }
        m_stop.request_stop();
    });

    struct sigaction action = {};
    action.sa_handler = holdSignal;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction& previous = m_previous[number];
        sigaction(number, nullptr, &previous);
        if (previous.sa_handler != SIG_IGN) // As under nohup.
            sigaction(number, &action, nullptr);
    }
}

InterruptionGuard::~InterruptionGuard()
{
    for (const auto& [number, previous] : m_previous)
        sigaction(number, &previous, nullptr);
    sem_post(&watcherWakeUp);
    m_watcher.join();
}

bool wasInterrupted()
{
    return heldSignal != 0;
}

void resumeInterruption()
{
    if (wasInterrupted())
        (void)std::raise(heldSignal);
}

} // namespace quantloupe::cli
