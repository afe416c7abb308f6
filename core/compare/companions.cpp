#include "core/compare/companions.h"

namespace quantloupe {

std::vector<Finding> compareCompanions(const Checkpoint&, const Checkpoint&)
{
    return {};
}

} // namespace quantloupe
