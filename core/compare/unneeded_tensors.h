#pragma once

// What it means that one checkpoint lacks a tensor of the other.

#include "core/compare/pairing_side.h"
#include "core/model/tensor_key.h"

#include <map>
#include <set>

namespace quantloupe {

/// Judges the tensors of `holder` that found no counterpart in `lacking`. Pairing must have ended.
class AbsentTensors {
public:
    AbsentTensors(const PairingSide& holder, const PairingSide& lacking);

    /// Why `lacking` is whole without this tensor, as the end of a sentence; empty if it is not.
    std::string_view whyUnneeded(const Candidate& candidate) const;
    /// Whether the tensor is of a module that the model runs without, and `lacking` has none of that module.
    bool isOfDroppedModule(const Candidate& candidate) const;
    /// A tensor of `lacking` that may be this one, under a GGUF name that quantloupe does not know; or null.
    /// Each is given out once.
    const Candidate* takeUnknownCounterpart(const Candidate& candidate);

private:
    bool isTied(const Candidate& candidate) const;
    bool repeatsPairedTable(const Candidate& candidate) const;

    const PairingSide& m_holder;
    const PairingSide& m_lacking;
    std::set<std::string_view> m_pairedComponents;
    std::set<OptionalModule> m_keptModules;
    std::vector<const Candidate*> m_pairedTables;            ///< The holder's embeddings and heads.
    std::multimap<std::int64_t, const Candidate*> m_unknown; ///< By their number of elements.
};

} // namespace quantloupe
