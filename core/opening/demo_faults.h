#pragma once

#include "core/containers/container.h"

namespace quantloupe {

inline constexpr Extent demoFp8Block{128, 128};

/// The demo with its projections in block FP8, as an exporter with a few bugs would write it. Each weight is
/// quantized when it is first read.
ContainerContents faultyCopyOf(ContainerContents demo);

} // namespace quantloupe
