#include "core/base/child_process.h"

#include "core/base/descriptor.h"
#include "core/base/read_obstacle.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>

namespace quantloupe {
namespace {

/// The child's first byte tells its answer from an error's message.
constexpr char answerMark = 'A';
constexpr char errorMark = 'E';
constexpr char obstacleMark = 'O';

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

/// Any other exception ends the child, as a crash does.
[[noreturn]] void beChild(const ChildWork& work, const ChildLimits& limits, int pipe) noexcept
{
    confineChild(limits.memoryBytes);
    if (pipe != STDERR_FILENO)
        close(STDERR_FILENO); // The C library prints when it finds its heap damaged.
    const auto step = [milliseconds = limits.stepTime.count()] {
        const itimerval timer{{}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
        setitimer(ITIMER_PROF, &timer, nullptr);
    };
    step();

    std::string reply;
    try {
        reply = answerMark + work(step);
    } catch (const ReadObstacle& obstacle) {
        reply = obstacleMark + std::string(obstacle.what());
    } catch (const Error& error) {
        reply = errorMark + std::string(error.what());
    }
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
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(pipe, piece.data(), piece.size()))) {
        if (count < 0)
            break;
        text.append(piece.data(), count);
    }
    return text;
}

} // namespace

std::optional<std::string> runInChild(const ChildWork& work, const ChildLimits& limits)
{
    std::array ends{-1, -1};
    const bool hasPipe = pipe2(ends.data(), O_CLOEXEC) == 0;
    Descriptor fromChild(ends[0]);
    Descriptor toParent(ends[1]);
    const pid_t child = hasPipe ? fork() : -1;
    if (child < 0)
        throw readObstacle("Cannot start a process to read the file: {}.", lastSystemError());
    if (child == 0) {
        fromChild.close();
        beChild(work, limits, toParent.get());
    }
    toParent.close();
    std::string reply = drainPipe(fromChild.get());
    fromChild.close();
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));

    // A whole reply ends in its length. The exit status is lost where SIGCHLD is ignored.
    const std::uint64_t length = reply.size() - sizeof length;
    if (!reply.ends_with(std::string_view(reinterpret_cast<const char*>(&length), sizeof length)))
        return std::nullopt;
    reply.resize(length);
    if (reply.starts_with(obstacleMark))
        throw ReadObstacle(reply.substr(1));
    if (!reply.starts_with(answerMark))
        throw inputError("{}", reply.erase(0, 1));
    reply.erase(0, 1);
    return reply;
}

} // namespace quantloupe
