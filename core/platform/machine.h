#pragma once

#include <cstdint>
#include <optional>

namespace quantloupe {

/// The instruction sets of a 64-bit Arm CPU, in the bits of Linux's auxiliary vector.
struct ArmCapabilities {
    std::uint64_t hwcap = 0;
    std::uint64_t hwcap2 = 0;
};

/// What the operating system says about the CPUs and the memory. A number is 0 if it is unknown.
struct MachineFacts {
    std::optional<ArmCapabilities> arm;
    int allowedCpus = 0;  ///< By this process's affinity mask.
    double quotaCpus = 0; ///< By its container's limit on CPU time.
    std::int64_t level2Bytes = 0;
    int level2Sharers = 0; ///< The hardware threads that share that cache.
    std::uint64_t memoryBytes = 0;
};

MachineFacts readMachineFacts();

} // namespace quantloupe
