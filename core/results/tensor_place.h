#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quantloupe {

/// Where a tensor sits in its model, as far as its name tells.
struct TensorPlace {
    std::string stack; ///< What comes before the layer's number: "model.layers", "decoder.block".
    std::string layer; ///< "12", or "1.0.2" where blocks nest. Empty outside the layers.
    std::string path;  ///< The rest, without the expert's number: "mlp.experts.down_proj".
    std::string role;  ///< The same in a word or two that all architectures share: "expert down".
    int order = 0;     ///< Sorts roles as data flows through them.
    std::optional<std::uint32_t> expert; ///< Nothing for a tensor that holds all of a layer's experts.
};

TensorPlace placeOf(std::string_view name);

} // namespace quantloupe
