// Windows cannot copy a process, so the child is this program started anew. It asks for the input's bytes
// through its standard output, and gets them through its standard input.

#include "core/platform/isolation.h"

#include "core/platform/windows/processes.h"

#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

namespace quantloupe {
namespace {

/// What a process takes before it does any work.
constexpr std::uint64_t startingMemoryBytes = std::uint64_t{64} << 20;

/// Sent to the child first, and followed by the input's name.
struct ChildOrder {
    std::intptr_t work = 0; ///< From the start of the program, which may be loaded elsewhere in the child.
    std::int64_t stepMilliseconds = 0;
    std::uint64_t inputBytes = 0;
    std::uint64_t nameBytes = 0;
};

/// Asks for bytes of the input, or announces the reply's.
struct ChildMessage {
    static constexpr std::uint64_t reply = ~std::uint64_t{0};

    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
};

std::intptr_t programStart()
{
    return reinterpret_cast<std::intptr_t>(GetModuleHandleW(nullptr));
}

DWORD pieceOf(std::size_t bytes)
{
    return static_cast<DWORD>(std::min<std::size_t>(bytes, 1 << 20));
}

template <typename Item>
bool receive(HANDLE pipe, std::span<Item> items)
{
    for (std::span<std::byte> rest = std::as_writable_bytes(items); !rest.empty();) {
        DWORD count = 0;
        if (ReadFile(pipe, rest.data(), pieceOf(rest.size()), &count, nullptr) == FALSE || count == 0)
            return false;
        rest = rest.subspan(count);
    }
    return true;
}

template <typename Item>
bool transmit(HANDLE pipe, std::span<Item> items)
{
    for (std::span<const std::byte> rest = std::as_bytes(items); !rest.empty();) {
        DWORD count = 0;
        if (WriteFile(pipe, rest.data(), pieceOf(rest.size()), &count, nullptr) == FALSE)
            return false;
        rest = rest.subspan(count);
    }
    return true;
}

[[noreturn]] void endChild()
{
    TerminateProcess(GetCurrentProcess(), 1);
    std::abort();
}

void requireParent(bool isThere)
{
    if (!isThere)
        endChild();
}

win32::Ticks processorTime()
{
    std::array<FILETIME, 4> times{};
    GetProcessTimes(GetCurrentProcess(), &times[0], &times[1], &times[2], &times[3]);
    return win32::ticksOf(times[2]) + win32::ticksOf(times[3]);
}

/// Ends the process once it has used the processor for `stepTime` without a step.
[[noreturn]] void watchSteps(const std::atomic<std::uint64_t>& steps, std::chrono::milliseconds stepTime)
{
    std::uint64_t seen = 0;
    for (win32::Ticks since = processorTime(); processorTime() - since <= stepTime; Sleep(20)) {
        if (const std::uint64_t now = steps; std::exchange(seen, now) != now)
            since = processorTime();
    }
    endChild();
}

struct Pipe {
    win32::Handle reading;
    win32::Handle writing;
};

Pipe newPipe(std::error_code& error)
{
    HANDLE reading = nullptr;
    HANDLE writing = nullptr;
    error = win32::errorUnless(CreatePipe(&reading, &writing, nullptr, 1 << 16));
    return {win32::Handle(reading), win32::Handle(writing)};
}

/// The child may be damaged, so nothing that it asks for is believed.
std::optional<std::string> serveChild(HANDLE toChild, HANDLE fromChild, const ChildInput& input,
                                      std::uint64_t mostBytes)
{
    std::string bytes;
    for (ChildMessage message; receive(fromChild, std::span(&message, 1)) && message.bytes <= mostBytes;) {
        bytes.resize(message.bytes);
        if (message.offset == ChildMessage::reply)
            return receive(fromChild, std::span(bytes)) ? std::optional(std::move(bytes)) : std::nullopt;
        input.read(message.offset, std::as_writable_bytes(std::span(bytes)));
        if (!transmit(toChild, std::span(bytes)))
            break;
    }
    return std::nullopt;
}

} // namespace

void win32::serveAsIsolatedChild()
{
    // A crash must end it at once, with no dialog.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetUnhandledExceptionFilter([](EXCEPTION_POINTERS*) -> LONG { endChild(); });
    (void)std::signal(SIGABRT, [](int) { endChild(); });
    std::set_terminate(endChild);

    HANDLE fromParent = GetStdHandle(STD_INPUT_HANDLE);
    HANDLE toParent = GetStdHandle(STD_OUTPUT_HANDLE);
    ChildOrder order;
    requireParent(GetFileType(fromParent) == FILE_TYPE_PIPE && receive(fromParent, std::span(&order, 1)));
    ChildInput input{std::string(order.nameBytes, 0), order.inputBytes};
    requireParent(receive(fromParent, std::span(input.name)));
    input.read = [&](std::uint64_t offset, std::span<std::byte> out) {
        const ChildMessage request{offset, out.size()};
        requireParent(transmit(toParent, std::span(&request, 1)) && receive(fromParent, out));
    };

    std::atomic<std::uint64_t> steps = 0;
    std::thread(watchSteps, std::cref(steps), std::chrono::milliseconds(order.stepMilliseconds)).detach();
    const auto work = reinterpret_cast<ChildWork>(programStart() + order.work); // NOLINT(*-int-to-ptr)
    try {
        const std::string reply = work(input, [&] { ++steps; });
        const ChildMessage message{ChildMessage::reply, reply.size()};
        requireParent(transmit(toParent, std::span(&message, 1)) && transmit(toParent, std::span(reply)));
    } catch (...) { // NOLINT(bugprone-empty-catch): the parent takes a missing reply for a crash.
    }
    endChild();
}

std::optional<std::string> runIsolated(ChildWork work, const ChildInput& input, const ChildLimits& limits,
                                       std::error_code& startError)
{
    Pipe toChild = newPipe(startError);
    Pipe fromChild = startError ? Pipe() : newPipe(startError);
    if (startError)
        return std::nullopt;
    const win32::ChildProcess child =
        win32::startProcess(win32::programPath(), std::array{std::string(win32::isolatedChildMark)},
                            {toChild.reading.get(), fromChild.writing.get(), nullptr},
                            startingMemoryBytes + limits.memoryBytes, startError);
    // The child's end then shows as a broken pipe.
    toChild.reading.reset();
    fromChild.writing.reset();
    const ChildOrder order{reinterpret_cast<std::intptr_t>(work) - programStart(), limits.stepTime.count(),
                           input.size, input.name.size()};
    if (startError || !transmit(toChild.writing.get(), std::span(&order, 1)) ||
        !transmit(toChild.writing.get(), std::span(input.name)))
        return std::nullopt;
    return serveChild(toChild.writing.get(), fromChild.reading.get(), input, limits.memoryBytes);
}

} // namespace quantloupe
