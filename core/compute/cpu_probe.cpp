#include "core/compute/cpu_probe.h"

#include <algorithm>
#include <array>
#include <bit>

#if defined(__x86_64__)
#include <cpuid.h>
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

#else

void probeInstructions(CpuProbe&) {}

#endif

} // namespace

CpuProbe probeCpu()
{
    const MachineFacts machine = readMachineFacts();
    CpuProbe probe{.arm = machine.arm,
                   .allowedCpus = machine.allowedCpus,
                   .quotaCpus = machine.quotaCpus,
                   .level2Bytes = machine.level2Bytes,
                   .level2Sharers = machine.level2Sharers,
                   .memoryBytes = machine.memoryBytes};
    probeInstructions(probe);
    return probe;
}

} // namespace quantloupe
