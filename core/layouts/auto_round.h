#pragma once

// Intel's auto-round stores integers as GPTQ or AWQ does, and declares them with settings of its own.

#include "core/layouts/settings.h"

namespace quantloupe {

/// As declaredConvention(), but for auto-round it gives Gptq, Awq or Unread.
Convention declaredPacking(const Config& config);
/// 1 or 2, where auto-round packs as GPTQ does.
int autoRoundGptqVersion(const Config& settings);
/// The `bits` or `group_size`; nothing if some layers have their own, which their arrays then tell.
std::optional<std::int64_t> sizeOfAllAutoRoundLayers(const Config& settings, std::string_view key);

} // namespace quantloupe
