#include "core/platform/machine.h"

#include <sched.h>
#include <unistd.h>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <bit>
#include <fstream>
#include <thread>

namespace quantloupe {
namespace {

/// Unlike CPUID, Linux also knows the caches of Arm CPUs, and which threads share them.
void readLevel2Cache(int cpu, MachineFacts& facts)
{
    for (int index = 0;; ++index) {
        const std::string folder = "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cache/index" +
                                   std::to_string(index) + "/";
        int level = 0;
        if (!(std::ifstream(folder + "level") >> level))
            return;
        if (level != 2)
            continue;
        std::int64_t kibibytes = 0;
        std::ifstream(folder + "size") >> kibibytes;
        facts.level2Bytes = kibibytes * 1024;
        // A mask in words of 32 bits, with commas between them.
        std::ifstream sharers(folder + "shared_cpu_map");
        for (std::uint32_t word = 0; sharers >> std::hex >> word; sharers.ignore())
            facts.level2Sharers += std::popcount(word);
        return;
    }
}

void readAllowedCpus(MachineFacts& facts)
{
    facts.allowedCpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    facts.allowedCpus = CPU_COUNT(&allowed);
    int first = 0;
    while (!CPU_ISSET(first, &allowed))
        ++first;
    readLevel2Cache(first, facts);
#endif
}

/// Control groups v2 give "QUOTA PERIOD", or "max PERIOD" for no limit.
double containerQuota()
{
    double quota = 0;
    double period = 0;
    std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
    return period > 0 ? quota / period : 0;
}

} // namespace

MachineFacts readMachineFacts()
{
    MachineFacts facts;
#if defined(__aarch64__) && defined(__linux__)
    facts.arm = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
#endif
    readAllowedCpus(facts);
    facts.quotaCpus = containerQuota();
    facts.memoryBytes = std::max(sysconf(_SC_PHYS_PAGES), 0L) * sysconf(_SC_PAGESIZE);
    return facts;
}

} // namespace quantloupe
