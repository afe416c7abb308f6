#pragma once

// How fast each device really is, on made-up weights in memory.

#include "core/compute/hardware.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// In weights a second.
struct Speed {
    /// Through the whole engine, from the host's memory and back.
    double endToEnd = 0;
    /// Of the kernels alone. Nothing for a device that works in the host's memory.
    std::optional<double> resident;

    /// Behind a host link all schemes take about as long, so only the kernels tell them apart.
    double forRanking() const { return resident.value_or(endToEnd); }
};

struct SchemeSpeed {
    std::string scheme;
    Speed speed; ///< Of analysing BF16 weights.
};

struct DeviceSpeeds {
    std::string backend;
    std::vector<SchemeSpeed> schemes; ///< The fastest first.
    Speed dequantization;             ///< Of block FP8 to BF16.
    std::optional<TransferSpeeds> transfers;
};

/// Times `execution.backend`, for about a tenth of a second a figure. Progress counts figures.
DeviceSpeeds measureSpeeds(std::span<const std::string> schemes, const Execution& execution);

/// Times each device, in order, and replaces its estimated ranking. `execution.backend` is not used.
/// A device that does not open keeps its estimate, and has no schemes in its DeviceSpeeds.
std::vector<DeviceSpeeds> measureHardware(HardwareDescription& hardware, const Execution& execution);

} // namespace quantloupe
