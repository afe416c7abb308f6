#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// Tensors laid out for a map of a whole model.
struct TensorGrid {
    enum class Kind : unsigned char {
        Roles,   ///< A column for each layer, and a row for each role.
        Experts, ///< A column for each layer, and a row for each expert.
        Names,   ///< For a model with no layers to speak of: a cell for each tensor, row by row.
    };

    Kind kind = Kind::Names;
    std::vector<std::string> columns;
    std::vector<std::string> rows;
    /// Row by row, the numbers of the tensors in each cell.
    std::vector<std::vector<std::size_t>> cells;
};

/// Labels the column of embeddings and heads.
inline constexpr std::string_view outsideTheLayers = "–";

struct ModelGrids {
    TensorGrid whole;
    std::map<std::size_t, TensorGrid> expertsOfRow;
};

struct NumberedName {
    std::size_t number = 0;
    std::string_view name;
};

/// Each tensor is in exactly one cell of the whole.
ModelGrids arrangeTensors(std::span<const NumberedName> tensors);

} // namespace quantloupe
