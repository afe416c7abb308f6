#pragma once

// Which runtimes load a quantized checkpoint rightly. `quantize`, `plan` and `check` all ask here.

#include "core/model/loader_facts.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

enum class Loader : std::uint8_t { Vllm, Transformers, ComfyUi, LlamaCpp };

/// Those that read the layouts fp8 and compressed-tensors.
inline constexpr std::array folderLoaders{Loader::Vllm, Loader::Transformers};

/// As --target spells it: "vllm".
std::string_view loaderName(Loader loader);
/// "vLLM"
std::string_view loaderTitle(Loader loader);
/// Nothing for an empty name. Throws a usage Error for any other that is no loader's.
std::optional<Loader> parseTarget(std::string_view name);
bool readsLayout(Loader loader, Convention layout);

/// From the best to the worst.
enum class Support : std::uint8_t {
    Loads,
    Unverified,
    NeedsFp8Gpu, ///< Without one it stops with an error.
    Refuses,     ///< It stops with an error.
    Misreads,    ///< It says nothing, and the model is wrong.
};

struct LoaderVerdict {
    Loader loader = Loader::Vllm;
    Support support = Support::Loads;
    std::string what; ///< What the loader falls short on: "experts in NVFP4". Empty if it loads.

    bool fails() const { return support >= Support::Refuses; }
    /// A sentence.
    std::string text() const;
};

/// How a tensor is stored, or would be.
struct WeightForm {
    const TensorInfo* info = nullptr; ///< Only its name, shape and role count.
    CodeType codes = CodeType::None;
    ScaleSpan span = ScaleSpan::Unknown;
    Extent tile;
    int bits = 0;
    bool hasZeroPoints = false;
    bool isSplit = false; ///< A stack that is written as a tensor for each expert.

    bool isQuantized() const { return codes != CodeType::None; }
    bool isSeparateExpert() const;
};

/// Judges one model in one layout.
class LoaderJudge {
public:
    LoaderJudge(const ModelDescription& model, Convention layout);

    /// What the loader makes of this scheme, on a dense layer or on experts, in any family.
    static LoaderVerdict ofScheme(Loader loader, Convention layout, const WeightForm& form, bool forExperts);
    /// Whether the weight's shape suits the loader under this scheme.
    LoaderVerdict ofShape(Loader loader, const WeightForm& form) const;
    /// All that depends on this weight alone.
    LoaderVerdict ofWeight(Loader loader, const WeightForm& form) const;
    /// Whether the family may have layers in different schemes, or some that are kept.
    LoaderVerdict ofMixing(Loader loader) const;
    /// For each loader that reads the layout. `weights` are all the tensors, kept ones too.
    std::vector<LoaderVerdict> ofCheckpoint(std::span<const WeightForm> weights) const;

private:
    LoaderVerdict ofForm(Loader loader, std::string_view form, std::string_view what) const;
    LoaderVerdict ofExperts(Loader loader, const WeightForm& form) const;
    LoaderVerdict ofMixture(Loader loader, std::span<const WeightForm> weights) const;

    const ModelDescription& m_model;
    LoaderFacts m_facts;
    Convention m_layout;
};

/// For a checkpoint in the layout fp8 or compressed-tensors. Empty for any other.
std::vector<LoaderVerdict> judgeLoaders(const Checkpoint& checkpoint);
/// The names of those that are known to load it.
std::vector<std::string> namesOfWorkingLoaders(std::span<const LoaderVerdict> verdicts);
/// Adds a `loader-limit` note for each loader that is known to fall short on a checkpoint.
void noteLoaderLimits(const Checkpoint& checkpoint, std::vector<Finding>& findings);

} // namespace quantloupe
