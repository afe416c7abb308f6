#include "core/platform/interruption.h"

#include "core/platform/windows/win32.h"

#include <atomic>
#include <cstdio>
#include <mutex>

namespace quantloupe {
namespace {

std::atomic<bool> heldInterruption = false;
std::mutex guardedJobMutex;
std::stop_source* guardedJob = nullptr;

/// Windows calls this on a thread of its own.
BOOL WINAPI holdConsoleEvent(DWORD event)
{
    {
        const std::scoped_lock lock(guardedJobMutex);
        if (guardedJob == nullptr)
            return FALSE;
        heldInterruption = true;
        guardedJob->request_stop();
    }
    // Once the console is closing, the process ends when this returns, or after five seconds.
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

} // namespace

struct InterruptionGuard::Handlers {};

InterruptionGuard::InterruptionGuard()
{
    // It stays, because removing a handler waits for one that is running.
    [[maybe_unused]] static const BOOL isInstalled = SetConsoleCtrlHandler(holdConsoleEvent, TRUE);
    const std::scoped_lock lock(guardedJobMutex);
    guardedJob = &m_stop;
}

InterruptionGuard::~InterruptionGuard()
{
    const std::scoped_lock lock(guardedJobMutex);
    guardedJob = nullptr;
}

bool wasInterrupted()
{
    return heldInterruption;
}

void resumeInterruption()
{
    if (!wasInterrupted())
        return;
    (void)std::fflush(nullptr);
    ExitProcess(STATUS_CONTROL_C_EXIT);
}

} // namespace quantloupe
