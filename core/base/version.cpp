#include "core/base/version.h"

namespace quantloupe {

std::string_view version()
{
    return QUANTLOUPE_VERSION;
}

} // namespace quantloupe
