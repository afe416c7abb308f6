#include "core/platform/isolation.h"

#include "core/platform/posix/last_error.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>

namespace quantloupe {
namespace {

void confineChild(std::uint64_t memoryBytes)
{
    // The parent's handlers would report the crash, or clean up after the parent.
    for (int number = 1; number < NSIG; ++number)
        std::signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);

    const rlimit noCore{0, 0};
    setrlimit(RLIMIT_CORE, &noCore);
    if (std::uint64_t pages = 0; std::ifstream("/proc/self/statm") >> pages) {
        const rlim_t bytes = (pages * sysconf(_SC_PAGESIZE)) + memoryBytes;
        const rlimit memory{bytes, bytes};
        setrlimit(RLIMIT_AS, &memory);
    }
}

/// Writes the reply to the pipe, followed by its length. An exception ends the child, as a crash does.
[[noreturn]] void beChild(ChildWork work, const ChildInput& input, const ChildLimits& limits,
                          int pipe) noexcept
{
    confineChild(limits.memoryBytes);
    if (pipe != STDERR_FILENO)
        close(STDERR_FILENO); // The C library prints when it finds its heap damaged.
    const auto step = [milliseconds = limits.stepTime.count()] {
        const itimerval timer{{}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
        setitimer(ITIMER_PROF, &timer, nullptr);
    };
    step();

    std::string reply = work(input, step);
    const std::uint64_t length = reply.size();
    reply.append(reinterpret_cast<const char*>(&length), sizeof length);
    for (std::string_view rest = reply; !rest.empty();) {
        const ssize_t count = write(pipe, rest.data(), rest.size());
        if (count < 0)
            _exit(1);
        rest.remove_prefix(count);
    }
    _exit(0);
}

std::string drainPipe(int pipe)
{
    std::string text;
    std::array<char, 65536> piece{};
    for (;;) {
        const ssize_t count = retryAfterSignals([&] { return read(pipe, piece.data(), piece.size()); });
        if (count <= 0)
            return text;
        text.append(piece.data(), count);
    }
}

} // namespace

std::optional<std::string> runIsolated(ChildWork work, const ChildInput& input, const ChildLimits& limits,
                                       std::error_code& startError)
{
    std::array ends{-1, -1};
    const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
    startError = child < 0 ? lastSystemError() : std::error_code();
    const auto [fromChild, toParent] = ends;
    if (child == 0) {
        close(fromChild);
        beChild(work, input, limits, toParent);
    }
    close(toParent);
    if (child < 0) {
        close(fromChild);
        return std::nullopt;
    }
    std::string reply = drainPipe(fromChild);
    close(fromChild);
    retryAfterSignals([&] { return waitpid(child, nullptr, 0); });

    // The length at the end shows that the reply is whole. The exit status cannot, because it is lost in a
    // process that ignores SIGCHLD.
    const std::uint64_t length = reply.size() - sizeof length;
    if (!reply.ends_with(std::string_view(reinterpret_cast<const char*>(&length), sizeof length)))
        return std::nullopt;
    reply.resize(length);
    return reply;
}

} // namespace quantloupe
