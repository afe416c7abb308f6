#pragma once

#include "core/compute/backend.h"

namespace quantloupe {

/// A worker of the backend that also takes tilings with a block codec. Those run on the calling thread,
/// whatever the device. A panel's columns must be whole blocks, and only their weights steer the encoder.
/// It also rounds integers on the host where a panel has error feedback for them.
std::unique_ptr<Worker> workerWithBlockCodecs(const Backend& backend);

} // namespace quantloupe
