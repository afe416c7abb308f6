// Preloaded into the program, this sends it the signal QUANTLOUPE_TEST_SIGNAL right after its change to the
// disk number QUANTLOUPE_TEST_CHANGE. A test thus reaches every state of a write, however busy the machine.

#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace {

long numberIn(const char* variable)
{
    const char* text = std::getenv(variable); // NOLINT(concurrency-mt-unsafe): nothing sets any.
    return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

void countChange()
{
    static std::atomic<long> changes = 0;
    if (++changes != numberIn("QUANTLOUPE_TEST_CHANGE"))
        return;
    (void)std::raise(static_cast<int>(numberIn("QUANTLOUPE_TEST_SIGNAL")));
    // The program hears of Ctrl+C from a thread of its own.
    const timespec pause{.tv_sec = 0, .tv_nsec = 20'000'000};
    nanosleep(&pause, nullptr);
}

template <typename Result, typename... Arguments>
Result callAndCount(const char* name, Arguments... arguments)
{
    const Result result = reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
    if (result >= 0)
        countChange();
    return result;
}

} // namespace

// Their own names keep these apart from the declarations in the system's headers.
extern "C" {
ssize_t countedWrite(int file, const void* bytes, size_t count, off_t offset) asm("pwrite");
int countedRename(const char* from, const char* to) asm("rename");
int countedMkdir(const char* path, mode_t mode) asm("mkdir");
int countedRemove(const char* path) asm("remove");
}

ssize_t countedWrite(int file, const void* bytes, size_t count, off_t offset)
{
    return callAndCount<ssize_t>("pwrite", file, bytes, count, offset);
}

int countedRename(const char* from, const char* to)
{
    return callAndCount<int>("rename", from, to);
}

int countedMkdir(const char* path, mode_t mode)
{
    return callAndCount<int>("mkdir", path, mode);
}

int countedRemove(const char* path)
{
    return callAndCount<int>("remove", path);
}
