#pragma once

#include "core/devices/measure_speed.h"
#include "core/devices/selftest.h"
#include "core/jobs/job.h"

namespace quantloupe {

/// Describes the devices of this machine.
struct HardwareJob {
    bool measure = false; ///< Also times each device.
    /// From an earlier job, so that the devices need not be described again.
    std::optional<HardwareDescription> described;
};

struct HardwareOutcome {
    HardwareDescription hardware;
    std::vector<DeviceSpeeds> speeds; ///< Empty, or one for each device.
};

HardwareOutcome runJob(const HardwareJob& job, const JobContext& context = {});

/// Tests the backends that JobContext::backend names against the scalar reference. "auto" means all of them.
struct SelftestJob {};

struct SelftestOutcome {
    SelftestResult result;
    double seconds = 0;
};

SelftestOutcome runJob(const SelftestJob& job, const JobContext& context = {});

} // namespace quantloupe
