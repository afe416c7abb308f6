#pragma once

// Views that put the copy's values where the original has them.

#include "core/compare/pairing.h"
#include "core/compare/pairing_side.h"

namespace quantloupe {

/// Undoes what a converter does on purpose. Any other difference of shape stays, to be diagnosed.
/// `trimsVocabulary` compares only the rows that both embeddings have.
TensorPair lineUp(const Candidate& original, const Candidate& other, bool trimsVocabulary);

/// One linear layer's weight or bias, which may be a part of a fused tensor.
struct LayerPiece {
    std::string key;
    Candidate* owner = nullptr;
    std::vector<RowRun> rows;
};

/// A piece for each expert and each fused projection; just one for any other tensor. Where only separate
/// tensors tell the sizes of the pieces, they are looked up in `opposite`.
std::vector<LayerPiece> layerPieces(Candidate& candidate, const PairingSide& opposite);

/// `wanted` are all the pieces of one tensor, and `found` their counterparts. Nothing if sizes differ.
std::optional<TensorPair> lineUpPieces(std::span<const LayerPiece> wanted,
                                       std::span<const LayerPiece* const> found);

} // namespace quantloupe
