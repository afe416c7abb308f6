#include "core/platform/large_pages.h"

namespace quantloupe {

/// Windows gives large pages only to users with a special right.
void preferLargePages(std::span<std::byte> /*memory*/) {}

} // namespace quantloupe
