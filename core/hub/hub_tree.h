#pragma once

#include "core/hub/hub_name.h"
#include "core/platform/file_system.h"

namespace quantloupe {

/// Finds the commit that the name's revision is at, lists its files, and mounts them as a FileTree at
/// `hf://owner/name@COMMIT`. Returns the path of the file or folder that the name means. Throws Error, or
/// Cancelled if the thread's ReadScope is stopped.
fs::path mountHubModel(const HubName& name);

} // namespace quantloupe
