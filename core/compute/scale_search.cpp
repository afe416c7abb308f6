#include "core/compute/scale_search.h"

namespace quantloupe {

const Candidates& candidatesOf(const Recipe&)
{
    static const Candidates table = [] {
        Candidates c{};
        for (int i = 0; i < candidateCount; ++i)
            c.low[i] = c.high[i] = 1 - (static_cast<float>(i) / 64);
        return c;
    }();
    return table;
}

} // namespace quantloupe
