#include "core/compare/pairing.h"

#include "core/base/text.h"

namespace quantloupe {

Pairing pairTensors(const Checkpoint& original, const Checkpoint& other, const PairingRequest& request)
{
    Pairing pairing;
    for (const auto& tensor : original.tensors) {
        const std::string& name = tensor->info().name;
        if (!request.filter.accepts(name))
            continue;
        const auto found = std::ranges::lower_bound(other.tensors, name, naturalLess,
                                                    [](const auto& each) { return each->info().name; });
        if (found == other.tensors.end() || (*found)->info().name != name)
            pairing.unpaired.push_back({name, "the copy has no such tensor"});
        else if (!tensor->info().unreadable.empty() || !(*found)->info().unreadable.empty())
            pairing.unpaired.push_back({name, tensor->info().unreadable + (*found)->info().unreadable});
        else
            pairing.pairs.push_back({tensor, *found, {name}});
    }
    return pairing;
}

} // namespace quantloupe
