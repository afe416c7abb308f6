#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"
#include "core/model/families.h"

namespace quantloupe {

/// What a config.json, its `text_config`, or a GGUF's keys say of a model. A count that none states is 0.
struct ModelDescription {
    /// Either may be empty. A GGUF's keys win over the config.
    static ModelDescription read(const Config& config, const Metadata& metadata);

    std::string modelType; ///< As the config spells it, to show. Empty if it has none.
    const Family* family = &familyOfModelType({});
    std::string ggufArchitecture; ///< Starts the names of a GGUF's keys. Empty for any other container.

    std::int64_t layers = 0;
    std::int64_t predictionLayers = 0; ///< For multi-token prediction, besides `layers`.
    std::int64_t experts = 0;          ///< The routed ones of a layer.
    std::int64_t hiddenSize = 0;
    std::int64_t vocabulary = 0;
    std::int64_t heads = 0;
    std::int64_t keyValueHeads = 0;

    /// Whether the head is the token embedding. Nothing if the config is silent, or says both.
    std::optional<bool> tiesEmbeddings;
    bool hasConfig = false;
    bool isForDiffusers = false;
    bool hasTower = false;   ///< Its config describes an encoder of images or sound.
    bool hasOwnCode = false; ///< Its config points to Python files, which may name modules in any way.
    bool hasIrregularLayers = false; ///< Its layers share weights, or some have none.
    bool hasCustomRouter = false;    ///< Its router is no linear layer, so no method quantizes it.
    bool mayGenerateText = true;     ///< Its class, if it names one, has a head.
    bool hasUsualHead = true;        ///< Its class has no head, or calls it `lm_head`.

    bool isGguf() const { return !ggufArchitecture.empty(); }
    bool isForTransformers() const { return !modelType.empty(); }
    /// No loader will build modules from its names.
    bool isBare() const { return !isForTransformers() && !isForDiffusers; }
    /// By the tensor's name, or because its layer comes after the declared ones.
    bool isInPredictionLayer(const TensorRole& role) const;
};

} // namespace quantloupe
