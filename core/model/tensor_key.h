#pragma once

// A key is what is left of a tensor's name without wrappers and ".weight", with each word as transformers
// spells it. The same tensor has the same key in every checkpoint of a model, so keys pair copies and
// importance files.

#include "core/model/model_description.h"

#include <string>
#include <vector>

namespace quantloupe {

std::string tensorKey(std::string_view name);

/// The keys of the layers that a fused layer holds, in the order of their rows. Empty for any other key.
std::vector<std::string> keysOfFusedMembers(std::string_view key);
/// The key of the layer that runtimes fuse this one into.
std::optional<std::string> keyOfFusedLayer(std::string_view key);

/// "mlp.experts.3.up_proj" for the stack "mlp.experts.up_proj". Nothing for a key outside the experts.
std::optional<std::string> keyOfExpert(std::string_view stackKey, std::int64_t expert);
/// The other way round: makes the key that of the stack, and gives the expert's number.
std::optional<std::int64_t> takeExpertNumber(std::string& key);
/// The key of the down projections, for that of the stack with the gate and up projections.
std::optional<std::string> keyOfDownStack(std::string_view gateUpKey);

/// What a tensor is a copy of in a model that ties its embeddings.
struct Tie {
    /// The tensor that it copies in any case. If this is empty, the config decides.
    std::string_view sourceKey;
    bool isUsual = true; ///< Whether transformers ties it where the config is silent.
};
std::optional<Tie> tieOfKey(std::string_view key);

/// Whether it is the state of an optimizer or the like, which only training uses.
bool servesOnlyTraining(std::string_view key);

/// Modules that a language model runs without.
enum class OptionalModule : std::uint8_t { None, Tower, Pooler, PretrainingHead, PredictionLayer };
OptionalModule optionalModuleOf(std::string_view key, const TensorRole& role, const ModelDescription& model);

/// The model within a diffusion pipeline that has the tensor, such as "vae"; else empty. In a folder of
/// components, each name starts with its own.
std::string_view pipelineComponentOf(std::string_view name, bool isInFolderOfComponents);

} // namespace quantloupe
