#pragma once

// Which other tensors of its layer belong with a tensor, by their names.

#include "core/model/model_description.h"

namespace quantloupe {

/// "model.layers.3." for a name that starts so; empty if it has no number.
std::string layerPrefixOf(std::string_view name);

/// A norm, and a weight that takes the norm's output. AWQ and SmoothQuant move gain between the two.
struct NormFeed {
    std::vector<std::string> norms; ///< The first of these that the model has.
    std::string weight;
    bool hasFreeRows; ///< The weight's outputs may be rescaled too, for the weight that follows it.
};

/// Every feed that the layer may have, if `name` is the norm before its attention. Else none.
std::vector<NormFeed> normFeedsOfLayer(std::string_view name);

/// The names that a scale of the KV cache may have, for the projection of keys or values `name`. The first is
/// the usual one. Empty for any other tensor.
std::vector<std::string> cacheScaleNames(std::string_view name);
/// The same for the keys or the values of an attention module, whose name ends with a dot.
std::vector<std::string> cacheScaleNames(const std::string& attention, bool ofKeys);

/// A word that the name repeats by mistake, as a wrapper that was saved twice does. Empty if there is none.
std::string_view repeatedWord(std::string_view name, const ModelDescription& model);

/// The word that torch.compile, FSDP, DDP or an unmerged PEFT adapter left in the name. Empty if there is
/// none.
std::string_view trainingWrapperIn(std::string_view name);

/// The names of parameters that a router's module may have besides its weight. No linear layer has them.
std::vector<std::string> routerParameterNames(std::string_view weightName);

/// Whether mlx-lm's converter stores this weight of a norm as 1 + w.
bool mlxAddsOne(std::string_view name, const ModelDescription& model);

} // namespace quantloupe
