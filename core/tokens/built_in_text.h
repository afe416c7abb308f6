#pragma once

#include "core/tokens/token_windows.h"

namespace quantloupe {

/// A file of resources/text, as it was at build time.
std::string_view builtInText(TextUse use);

} // namespace quantloupe
