#pragma once

// The names by which configs and loaders know a weight's module.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// What transformers calls the head, which configs list even where no file holds it.
inline constexpr std::string_view headModule = "lm_head";

/// "model.up_proj." of "model.up_proj.weight", with the dot; "" of a name that has none.
std::string modulePrefix(std::string_view name);
/// The rest of the name.
std::string_view leafName(std::string_view name);
/// The name that configs know a weight by: "model.layers.0.mlp.up_proj".
std::string_view moduleOfWeight(std::string_view name);
/// The other way round.
std::string weightOfModule(std::string_view module);

/// The module that vLLM fuses this weight into, such as "model.layers.0.self_attn.qkv_proj". Its members must
/// all be quantized or none, and in NVFP4 share a global scale.
std::optional<std::string> fusedModuleOf(std::string_view name);

/// For a routed expert's weight, the module in which runtimes hold all the layer's experts under one scheme:
/// "model.layers.0.mlp.experts".
std::optional<std::string_view> expertsModuleOf(std::string_view name);
/// Whether it is such a module, or an array that lies directly in one.
bool isExpertsModule(std::string_view module);
bool isInExpertsModule(std::string_view name);
/// The stack of gate and up projections in the same module.
std::string gateUpStackBeside(std::string_view name);
/// The name with `expert` in place of its expert's number.
std::string nameForExpert(std::string_view name, std::string_view expert);

/// The names that a weight's module has in memory, where transformers and vLLM rename and fuse on loading.
std::vector<std::string> namesInLoaders(std::string_view name);
/// Without the modules that only some loaders wrap a language model in.
std::string_view withoutModelWrappers(std::string_view module);
/// A regular expression for any number of those.
inline constexpr std::string_view modelWrappersPattern = R"((model\.|language_model\.)*)";

/// Whether an entry of a config's list may rightly match no tensor: it names a class, a module without
/// weights, or one that only a runtime makes.
bool mayNameNoTensor(std::string_view entry);
bool namesRouterClass(std::string_view entry);
/// Whether an entry points into the list of layers.
bool namesModuleInLayers(std::string_view entry);

} // namespace quantloupe
