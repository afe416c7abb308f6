#pragma once

#include "app/cli/console.h"
#include "core/devices/measure_speed.h"

namespace quantloupe::cli {

/// A bar for each scheme, the fastest first; then dequantization and, for a GPU, its copies.
void printSpeedChart(Console& out, const DeviceSpeeds& speeds);

} // namespace quantloupe::cli
