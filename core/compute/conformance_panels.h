#pragma once

#include "core/compute/backend.h"

#include <vector>

namespace quantloupe {

struct SamplePanel {
    std::string name;
    DType dtype = DType::F32;
    Extent extent;
    std::vector<std::byte> bytes;
    /// As Panel has them; both may be empty.
    std::vector<float> rowWeights;
    std::vector<float> colWeights;
};

/// Seeded panels that are awkward in every way that we know.
const std::vector<SamplePanel>& samplePanels();

} // namespace quantloupe
