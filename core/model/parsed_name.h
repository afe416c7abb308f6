#pragma once

#include "core/model/families.h"

#include <string>
#include <vector>

namespace quantloupe {

/// A tensor's name, cut at its layer and read by the tables of spellings. For use within core/model.
struct ParsedName {
    explicit ParsedName(std::string_view name, const Family& family = familyOfModelType({}));

    std::string list;  ///< What comes before the layer's number: "model.layers", "decoder.block".
    std::string layer; ///< "12", or "1.0.2" where blocks nest. Empty outside the layers.
    std::optional<std::uint32_t> expert;
    std::string path; ///< The rest, without ".weight" and the expert's number: "mlp.experts.down_proj".

    std::string leaf; ///< The word that says what the matrix is, in lower case: "down_proj".
    TensorKind kind = TensorKind::Linear; ///< If it is a matrix.
    Projection projection = Projection::None;
    Branch branch = Branch::None;
    bool isUnderAttention = false; ///< Also where experts lie within attention.
    /// What tells this leaf from others of its name in the layer: "cross", "expert", "shared", or the name of
    /// a module that we do not know.
    std::vector<std::string> qualifiers;
    bool hasUnknownModule = false;
};

/// Whether a number after this word counts layers, blocks or experts.
bool countsRepeatedModules(std::string_view word);

} // namespace quantloupe
