#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quantloupe {

/// Where a tensor goes on a map of its model. It needs only the name, so it serves saved analyses too.
struct TensorPlace {
    std::string list;  ///< What comes before the layer's number: "model.layers", "decoder.block".
    std::string layer; ///< "12", or "1.0.2" where blocks nest. Empty outside the layers.
    std::string path;  ///< The rest, without the expert's number: "mlp.experts.down_proj".
    std::string label; ///< The same in a word or two that all families share: "expert down".
    int order = 0;     ///< Sorts labels in the order in which data flows through them.
    bool isInDecoder = false;
    std::optional<std::uint32_t> expert; ///< Nothing for a stack.
};

TensorPlace placeOf(std::string_view name);

} // namespace quantloupe
