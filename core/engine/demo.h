#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"

namespace quantloupe {

/// A small synthetic model shaped like Llama, with a few outlier channels worth finding. Its values are
/// computed as they are read, and are the same on every machine.
ContainerContents demoContents();
Config demoConfig();

} // namespace quantloupe
