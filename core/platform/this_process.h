#pragma once

#include "core/platform/file_system.h"

#include <memory>
#include <string>
#include <vector>

namespace quantloupe {

/// Every main() calls this first. Returns the words after the program's name, as UTF-8. In a process that
/// runIsolated() has started, it does that work and never returns.
std::vector<std::string> startProgram(int argc, char** argv);

/// Sets the locale, signals and limits that the command line needs. Call it before any thread starts.
void prepareCommandLineProcess();

/// Lowers the priority of the calling thread, and of the threads that it starts afterwards.
void lowerThreadPriority();

/// Ends the process silently, as command-line tools do once the reader of their output has gone. It returns
/// only if the parent process has blocked that.
void endForClosedPipe();

/// The folder that holds the running program.
fs::path programFolder();

/// Whether windows and fonts come from an X or Wayland server, which may be absent.
bool desktopNeedsDisplayServer();

/// The bands of transposed arrays that this thread holds, until it ends. A thread_local object cannot hold
/// them, because MinGW frees its memory before it runs its destructor.
std::shared_ptr<void>& keptByThisThread();

} // namespace quantloupe
