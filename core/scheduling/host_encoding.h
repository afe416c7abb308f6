#pragma once

#include "core/compute/backend.h"

namespace quantloupe {

/// A worker of the backend that also takes what no device encodes: GGUF's block types, and integers with
/// error feedback. Those run on the calling thread. For a block type, a panel's columns must be whole blocks,
/// and only the columns' weights steer the encoder.
std::unique_ptr<Worker> workerWithHostEncoding(const Backend& backend);

} // namespace quantloupe
