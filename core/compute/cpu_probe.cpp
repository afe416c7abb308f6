#include "core/compute/cpu_probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <thread>

#include <sched.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace quantloupe {
namespace {

#if defined(__x86_64__)

struct CpuidLeaf {
    std::uint32_t eax = 0;
    std::uint32_t ebx = 0;
    std::uint32_t ecx = 0;
    std::uint32_t edx = 0;
};

/// Zeros for a leaf past the last, where the bare instruction would answer for another leaf.
CpuidLeaf cpuidLeaf(std::uint32_t leaf, std::uint32_t subleaf = 0)
{
    CpuidLeaf answer;
    __get_cpuid_count(leaf, subleaf, &answer.eax, &answer.ebx, &answer.ecx, &answer.edx);
    return answer;
}

void probeInstructions(CpuProbe& probe)
{
    const CpuidLeaf basic = cpuidLeaf(1);
    const CpuidLeaf extended = cpuidLeaf(7);
    std::uint32_t xcr0 = 0;
    if ((basic.ecx & bit_OSXSAVE) != 0) // XGETBV is an illegal instruction otherwise.
        __asm__ volatile("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
    probe.x86 = {basic.ecx,    basic.edx,    extended.ebx,
                 extended.ecx, extended.edx, extended.eax >= 1 ? cpuidLeaf(7, 1).eax : 0,
                 xcr0};

    const auto brand = std::bit_cast<std::array<char, 48>>(
        std::array{cpuidLeaf(0x80000002), cpuidLeaf(0x80000003), cpuidLeaf(0x80000004)});
    probe.brand.assign(brand.begin(), std::ranges::find(brand, '\0'));
}

#elif defined(__aarch64__) && defined(__linux__)

void probeInstructions(CpuProbe& probe)
{
    probe.arm = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
}

#else

void probeInstructions(CpuProbe&) {}

#endif

/// Asks Linux, which knows the caches of Arm CPUs too, and who shares them.
void probeLevel2Cache(int cpu, CpuProbe& probe)
{
    for (int index = 0;; ++index) {
        const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/", cpu, index);
        int level = 0;
        if (!(std::ifstream(folder + "level") >> level))
            return;
        if (level != 2)
            continue;
        std::int64_t kibibytes = 0;
        std::ifstream(folder + "size") >> kibibytes;
        probe.level2Bytes = kibibytes * 1024;
        // A mask in words of 32 bits, with commas between them.
        std::ifstream sharers(folder + "shared_cpu_map");
        for (std::uint32_t word = 0; sharers >> std::hex >> word; sharers.ignore())
            probe.level2Sharers += std::popcount(word);
        return;
    }
}

void probeAllowedCpus(CpuProbe& probe)
{
    probe.allowedCpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    probe.allowedCpus = CPU_COUNT(&allowed);
    int first = 0;
    while (!CPU_ISSET(first, &allowed))
        ++first;
    probeLevel2Cache(first, probe);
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

CpuProbe probeCpu()
{
    CpuProbe probe;
    probeInstructions(probe);
    probeAllowedCpus(probe);
    probe.quotaCpus = containerQuota();
    probe.memoryBytes = std::max(sysconf(_SC_PHYS_PAGES), 0L) * sysconf(_SC_PAGESIZE);
    return probe;
}

} // namespace quantloupe
