#include "core/platform/machine.h"

#include "core/platform/windows/win32.h"

#include <bit>

namespace quantloupe {

MachineFacts readMachineFacts()
{
    MachineFacts facts;
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    facts.allowedCpus = std::popcount(allowed);

    DWORD bytes = 0;
    GetLogicalProcessorInformation(nullptr, &bytes);
    std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes /
                                                            sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
    GetLogicalProcessorInformation(parts.data(), &bytes);
    for (const SYSTEM_LOGICAL_PROCESSOR_INFORMATION& part : parts) {
        if (part.Relationship == RelationCache && part.Cache.Level == 2 &&
            (part.ProcessorMask & allowed) != 0) {
            facts.level2Bytes = part.Cache.Size;
            facts.level2Sharers = std::popcount(part.ProcessorMask);
            break;
        }
    }

    MEMORYSTATUSEX memory{.dwLength = sizeof memory};
    if (GlobalMemoryStatusEx(&memory) != FALSE)
        facts.memoryBytes = memory.ullTotalPhys;
    return facts;
}

} // namespace quantloupe
