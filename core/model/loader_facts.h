#pragma once

// What transformers and vLLM do with each family once it is quantized. tests/interop/test_families.py holds
// these facts against the loaders themselves.

#include "core/model/model_description.h"

#include <array>
#include <optional>
#include <vector>

namespace quantloupe {

/// Each is a list of forms, for isListed(). A form that is in none of them has not been tried.
///   fp8                 the fp8 layout
///   fp8-kept            the same with some layers kept, which is listed only where it fails
///   e4m3, int, nvfp4    compressed-tensors with one such scheme
///   mixed               compressed-tensors with several schemes, or with some layers kept
///   head, embedding     compressed-tensors with that matrix quantized too
struct TriedForms {
    std::string_view loads;
    std::string_view refuses;  ///< The loader stops with an error.
    std::string_view misreads; ///< The loader says nothing, and the model is wrong.
};

/// Who reads a family's experts with a tensor for each, where its own files hold stacks.
enum class SeparateExperts : std::uint8_t {
    Untried,
    Both,
    Vllm,
    /// vLLM does. transformers reads nothing else in compressed-tensors, and only stacks in the fp8 layout.
    VllmAndCompressed,
};

struct LoaderFacts {
    std::string_view modelTypes; ///< `model_type` in config.json, for isListed().
    TriedForms transformers;
    TriedForms vllm;
    SeparateExperts separateExperts = SeparateExperts::Untried;
    /// Modules that look like linear layers, and that a loader takes only unquantized. For isListed().
    std::string_view plainModules;
    /// Modules that vLLM loads as one matrix, besides the usual ones. For isListed().
    std::string_view fusedModules;
    /// The module of a tied head, if it is not `lm_head`. No file shows it.
    std::string_view tiedHead;
    /// Parts of names in the files, each with what a loader has in its place.
    std::array<std::pair<std::string_view, std::string_view>, 3> renamings;
    /// For compressed-tensors' list of kept modules, a pattern for `plainModules` under any name.
    std::string_view plainPattern;
    /// vLLM takes its experts for MXFP4 unless the config's `expert_dtype` says otherwise.
    bool statesExpertType = false;
};

/// A family without a row has empty `modelTypes`, and nothing is known to load it. If it wraps a language
/// model that has a row, it shares that row's other facts.
LoaderFacts loaderFactsOf(const ModelDescription& model);

/// The module under its name in the files, and under any other that a loader gives it.
std::vector<std::string> spellingsOfModule(std::string_view module, const LoaderFacts& facts);
std::vector<std::string> spellingsInAnyFamily(std::string_view module);
/// As fusedModuleOf(), with the family's own sets. The result only tells sets apart.
std::optional<std::string> fusedSetOf(std::string_view name, const LoaderFacts& facts);
/// As expertsModuleOf(), also for a stack that is named like one matrix, as Granite's are.
std::optional<std::string> expertsModuleOf(std::string_view name, const TensorRole& role);
/// "model.layers.0.mlp.experts.3.up_proj.weight", for Projection::Gate, Up or Down.
std::string weightOfExpert(std::string_view expertsModule, std::int64_t expert, Projection projection);

/// What ComfyUI makes of a diffusion model that has this tensor, by its source.
enum class ComfyNaming : std::uint8_t {
    Unknown,
    Native,
    Converted, ///< Diffusers' names. Its converter copies weights and biases, and drops their scales.
};
ComfyNaming comfyNamingOf(std::string_view name);

} // namespace quantloupe
