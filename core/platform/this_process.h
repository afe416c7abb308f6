#pragma once

#include <filesystem>

namespace quantloupe {

/// Sets the locale, signals and limits that the command line needs. Call it before any thread starts.
void prepareCommandLineProcess();

/// Lowers the priority of the calling thread, and of the threads that it starts afterwards.
void lowerThreadPriority();

/// Ends the process silently, as command-line tools do once the reader of their output has gone. It returns
/// only if the parent process has blocked that.
void endForClosedPipe();

/// The folder that holds the running program.
std::filesystem::path programFolder();

} // namespace quantloupe
