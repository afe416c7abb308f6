#pragma once

// The tensors that a model must have, and their shapes, as its family and its config imply them.

#include "core/base/shape.h"
#include "core/model/model_description.h"

#include <map>
#include <vector>

namespace quantloupe {

/// Which layers need a tensor. A layer shows its form by the tensors that it has.
enum class Need : std::uint8_t {
    Optional,
    Always,
    FullAttention,
    LinearAttention,
    Dense,
    Experts,
};

struct ExpectedTensor {
    std::string name; ///< As transformers saves it, without the prefix of the model and of the layer.
    Shape shape;      ///< With outputs first. A size that the config does not state is 0.
    Need need = Need::Always;
    /// Other than None for a projection of the routed experts, which stands for those of all experts.
    Projection expertProjection = Projection::None;

    bool isNorm() const { return shape.size() == 1 && name.ends_with(".weight"); }
};

class Blueprint {
public:
    /// Nothing if the family is not known in this detail, or the config states no number of layers or no
    /// hidden size.
    static std::optional<Blueprint> of(const Config& config, const Metadata& metadata,
                                       const ModelDescription& model);

    struct Match {
        const ExpectedTensor* tensor = nullptr; ///< Null for a name that the family does not have.
        std::optional<std::uint32_t> layer;
        std::string prefix; ///< What precedes the family's own names, such as "model.".
    };
    /// Routed experts are stored under many names, so look for them in `inEachLayer` by their projection.
    Match find(std::string_view name) const;
    /// The tensor's full name in a checkpoint whose names start with `prefix`.
    std::string nameOf(const ExpectedTensor& tensor, std::optional<std::uint32_t> layer,
                       std::string_view prefix) const;

    std::string familyName; ///< As the config or the GGUF spells it.
    std::int64_t layers = 0;
    std::string_view layerList = "layers";
    /// The token embedding comes first, and the head second.
    std::vector<ExpectedTensor> outsideLayers;
    std::vector<ExpectedTensor> inEachLayer; ///< Empty if only the rest of the model is known.
    bool storesGainsOfNorms = true;          ///< Else a norm's gain is 1 + its weight.

private:
    const Family* m_ggufFamily = nullptr; ///< Null unless the names are those of a GGUF.
    std::map<std::string, std::size_t, std::less<>> m_outerKeys;
    std::map<std::string, std::size_t, std::less<>> m_layerKeys;
};

/// Whether only a draft model for speculative decoding has such a tensor. A draft has the config of a whole
/// model, and borrows tensors from the model that it serves.
bool marksDraftModel(std::string_view name);

} // namespace quantloupe
