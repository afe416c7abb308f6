#pragma once

// What sets a family of models apart. One that has no row is read by the common spellings alone.

#include "core/model/spellings.h"

namespace quantloupe {

/// How llama.cpp's converter renames a module. With no `original`, the module is not just a renamed one.
struct GgufName {
    std::string_view gguf;     ///< With # for the layer, and without ".weight" or ".bias".
    std::string_view original; ///< Without the model's prefix. One that ends in ! takes no suffix.
};

enum class ExpertOrder : std::uint8_t {
    OutputsFirst,
    InputsFirst,
    /// Either, by the release of transformers that saved them. The shapes tell, and else it is inputs first.
    ByShape,
};

/// The first three fields are word lists: see isListed().
struct Family {
    std::string_view modelTypes;        ///< `model_type` in config.json, without "_text".
    std::string_view ggufArchitectures; ///< `general.architecture` in a GGUF.

    /// Modules that are stored with inputs as rows: GPT-2's Conv1D layers.
    std::string_view inputsFirstModules;
    ExpertOrder expertOrder = ExpertOrder::OutputsFirst; ///< Of its stacks, as transformers stores them.
    bool interleavesGateAndUp = false; ///< A fused matrix has a row of each in turn, not all of one first.
    bool normsAddOne = false;          ///< A norm's gain is 1 + its weight.
    bool hasFlatNames = false;         ///< No module of it holds another of the same name.
    bool hasCustomRouter = false;      ///< Its router is no linear layer, so no method quantizes it.

    bool ggufPermutesHeads = false;   ///< The converter interleaves the rows of Q and K within each head.
    bool ggufAddsOneToNorms = false;  ///< The converter stores a norm's gain, and not its weight.
    bool ggufTrimsVocabulary = false; ///< The converter drops the embeddings that no token has.

    std::span<const LeafSpelling> spellings; ///< Its own, which win over the common ones.
    std::span<const GgufName> ggufNames;     ///< Likewise.
};

/// Both give a Family with no traits if no row has that name.
const Family& familyOfModelType(std::string_view modelType);
const Family& familyOfGgufArchitecture(std::string_view architecture);

} // namespace quantloupe
