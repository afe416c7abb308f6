#pragma once

#include "core/jobs/job_inputs.h"

#include <quantloupe/model.h>

namespace quantloupe {

struct Model::State {
    CheckpointInput input; ///< Always open.
    std::vector<ModelTensor> tensors;
};

} // namespace quantloupe
