#include "core/platform/this_process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <tuple>

namespace quantloupe {

std::vector<std::string> startProgram(int argc, char** argv)
{
    return {argv + std::min(argc, 1), argv + argc};
}

void prepareCommandLineProcess()
{
    // Names in checkpoints are UTF-8 whatever the user's locale is, and a `?` must match one character.
    (void)std::setlocale(LC_CTYPE, "C.UTF-8");
    // A write past the limit on file sizes then fails and is cleaned up, instead of killing the process.
    (void)std::signal(SIGXFSZ, SIG_IGN);
#ifdef __GLIBC__
    // Jobs on many tensors free and allocate large lists in turn. Freed memory is kept, as fresh pages are
    // slow.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    mallopt(M_TOP_PAD, 4 << 20);
#endif
    // A shard that cannot stay open is opened again for each read, which is slow on a network.
    rlimit openFiles{};
    if (getrlimit(RLIMIT_NOFILE, &openFiles) == 0) {
        openFiles.rlim_cur = openFiles.rlim_max;
        setrlimit(RLIMIT_NOFILE, &openFiles);
    }
}

void lowerThreadPriority()
{
    // On Linux each thread has its own niceness.
    std::ignore = nice(6);
}

void endForClosedPipe()
{
    // The parent process may have set the signal to be ignored.
    (void)std::signal(SIGPIPE, SIG_DFL);
    (void)std::raise(SIGPIPE);
}

fs::path programFolder()
{
    return fs::read_symlink("/proc/self/exe").parent_path();
}

bool desktopNeedsDisplayServer()
{
    return true;
}

std::shared_ptr<void>& keptByThisThread()
{
    thread_local std::shared_ptr<void> value;
    return value;
}

} // namespace quantloupe
