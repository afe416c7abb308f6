#pragma once

#include "core/compute/backend.h"

namespace quantloupe {

/// A worker of the backend that also takes tilings with a block codec. Those run on the calling thread,
/// whatever the device. A panel's columns must be whole blocks, and only their weights steer the encoder.
std::unique_ptr<Worker> workerWithBlockCodecs(const Backend& backend);

} // namespace quantloupe
