#pragma once

// What loaders take a weight for, as far as its name and shape tell.

#include "core/base/shape.h"

#include <optional>
#include <string>
#include <string_view>

namespace quantloupe {

enum class WeightKind : std::uint8_t {
    Linear,
    Experts, ///< The linear layers of all of a layer's experts, in one tensor.
    Router,
    Embedding,
    Head,
    Other, ///< Norms, biases, convolutions, adapters and buffers.
};

WeightKind kindOfWeight(std::string_view name, const Shape& shape);

/// The name that configs know a weight by: "model.layers.0.mlp.up_proj".
std::string_view moduleOfWeight(std::string_view name);
/// Part of an encoder of images or sound, or of its projector.
bool isInTower(std::string_view name);
/// Named as a multi-token-prediction layer. Others only have a number past the model's last layer.
bool isNamedAsPredictionLayer(std::string_view name);

/// A buffer that is added to attention scores, and so holds -infinity by design.
bool isAttentionMask(std::string_view name, const Shape& shape);
/// A value that starts at infinity, such as an observer's `min_val` or a trainer's `best_loss`.
bool isRunningBound(std::string_view name, const Shape& shape);

/// The module that vLLM fuses this weight into, such as "model.layers.0.self_attn.qkv_proj". Its members must
/// all be quantized or none, and in NVFP4 share a global scale.
std::optional<std::string> fusedModuleOf(std::string_view name);

/// For a routed expert's weight, the module in which runtimes hold all of the layer's, under one scheme:
/// "model.layers.0.mlp.experts".
std::optional<std::string_view> expertsModuleOf(std::string_view name);

} // namespace quantloupe
