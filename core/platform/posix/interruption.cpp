#include "core/platform/interruption.h"

#include "core/platform/posix/last_error.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <map>
#include <thread>

namespace quantloupe {
namespace {

// Requesting a stop takes a lock, which a signal handler must not do. The handler wakes a thread instead.
sem_t watcherWakeUp;
std::atomic<int> heldSignal = 0;

void holdSignal(int number)
{
    heldSignal = number;
    sem_post(&watcherWakeUp);
}

} // namespace

struct InterruptionGuard::Handlers {
    std::map<int, struct sigaction> previous;
    std::thread watcher;
};

InterruptionGuard::InterruptionGuard() : m_handlers(std::make_unique<Handlers>())
{
    sem_init(&watcherWakeUp, 0, 0);
    m_handlers->watcher = std::thread([this] {
        retryAfterSignals([] { return sem_wait(&watcherWakeUp); });
        m_stop.request_stop();
    });

    struct sigaction action = {};
    action.sa_handler = holdSignal;
    action.sa_flags = SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction& previous = m_handlers->previous[number];
        sigaction(number, nullptr, &previous);
        if (previous.sa_handler != SIG_IGN) // An ignored signal stays ignored, as under nohup.
            sigaction(number, &action, nullptr);
    }
}

InterruptionGuard::~InterruptionGuard()
{
    for (const auto& [number, previous] : m_handlers->previous)
        sigaction(number, &previous, nullptr);
    sem_post(&watcherWakeUp);
    m_handlers->watcher.join();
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

} // namespace quantloupe
