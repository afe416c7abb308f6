#pragma once

#include "core/compute/hardware.h"
#include "core/platform/machine.h"

#include <optional>

namespace quantloupe {

/// Registers of CPUID, each 0 where the CPU has no such leaf.
struct X86Registers {
    std::uint32_t leaf1Ecx = 0;
    std::uint32_t leaf1Edx = 0;
    std::uint32_t leaf7Ebx = 0;
    std::uint32_t leaf7Ecx = 0;
    std::uint32_t leaf7Edx = 0;
    std::uint32_t leaf7Sub1Eax = 0;
    /// From XGETBV: the registers that the operating system saves, and so lets programs use.
    std::uint32_t xcr0 = 0;
};

/// What the CPU and the kernel answer, uninterpreted. Numbers are 0 where unknown.
struct CpuProbe {
    std::optional<X86Registers> x86;
    std::optional<ArmCapabilities> arm;
    std::string brand;
    int allowedCpus = 0;  ///< By this process's affinity mask.
    double quotaCpus = 0; ///< By its container's limit on CPU time.
    std::int64_t level2Bytes = 0;
    int level2Sharers = 0; ///< The hardware threads that share that cache.
    std::uint64_t memoryBytes = 0;
};

CpuProbe probeCpu();

/// A pure function, so that it can be tested on the answers of other machines.
DeviceFacts cpuFacts(const CpuProbe& probe);

} // namespace quantloupe
