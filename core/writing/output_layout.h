#pragma once

#include "core/formats/scheme.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// What becomes of one tensor of the input.
struct Assignment {
    const Tensor* tensor = nullptr;
    std::optional<Scheme> scheme; ///< Nothing leaves its values as they are.
    std::string whyKept;          ///< "an embedding"
    /// Tensors that runtimes fuse have the same number and scheme, and share any scale that spans a matrix.
    std::size_t fusedSet = 0;
    /// Tensors that must have one scheme: a fused set, or all the experts of a layer. Both numbers are the
    /// index of the set's first tensor.
    std::size_t schemeSet = 0;
    /// Kept by custom only, so a rule or plan that singles it out may quantize it.
    bool isOptional = false;
    bool isSplit = false; ///< A stack of experts that is written as a tensor for each expert.
};

/// One of the arrays that hold a quantized weight.
struct OutputArray {
    enum class Content : std::uint8_t {
        Codes,            ///< A byte each.
        CodesInWords,     ///< Offset to be unsigned; a row is one stream of bits, low first, in 32-bit words.
        CodesInNibbles,   ///< Two to a byte, the even column low.
        Scales,           ///< One for each tile, row-major, in the array's type.
        ScalesOverGlobal, ///< NVFP4's, in E4M3.
        InverseGlobalScale, ///< NVFP4's.
        ZeroPoints,         ///< A signed byte for each tile.
        ZeroPointsInWords,  ///< Unsigned, and packed down the column into 32-bit words.
        Blocks,             ///< The whole matrix as ggml's blocks, row after row.
        Constant,
    };

    StoredTensor array; ///< Its name, type and shape.
    Content content = Content::Codes;
    std::string constant; ///< The bytes of a Content::Constant.
};

/// A way to store quantized weights that some loader reads.
struct OutputLayout {
    std::string_view name;
    Convention convention;
    std::string_view holds; ///< The schemes that it can hold, for help texts and refusals.
    bool isSingleFile = false;
    /// Each gives "" if all is well, else the end of a sentence.
    std::string (*refuseScheme)(const Scheme& scheme);
    std::string (*refuseTensor)(const TensorInfo& tensor, const Scheme& scheme);
    std::vector<OutputArray> (*arraysOf)(const TensorInfo& tensor, const Scheme& scheme);
    /// Tells loaders what was done. Throws a usage Error for schemes that it cannot mix.
    void (*declare)(std::span<const Assignment> assignments, const ModelDescription& model, Config& config,
                    Metadata& metadata);

    bool fusesSets = true;
    /// Its loaders leave alone each module whose name ends with an entry of the list of kept ones.
    bool matchesSuffixes = false;

    /// The output is then a file, and no folder.
    bool isGguf() const { return convention == Convention::Gguf; }
};

std::span<const OutputLayout> outputLayouts();
/// An empty name gives the default for the schemes. Throws a usage Error if the layout is unknown or cannot
/// hold one of them, which says what it can hold.
const OutputLayout& chooseOutputLayout(std::string_view name, std::span<const Scheme> schemes);

} // namespace quantloupe
